"""Talking to the server about one thread. Nothing here knows what a stream has seen or is doing."""
