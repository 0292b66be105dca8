"""The ways to reach the thread protocol of a server."""
