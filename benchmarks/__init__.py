"""Measures this client against `langgraph-sdk` and a bare socket. Run `python -m benchmarks`."""
