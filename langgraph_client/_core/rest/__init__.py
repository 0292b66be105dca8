"""Requests, responses and retries."""
