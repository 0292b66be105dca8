"""The `langgraph-client` command. It needs the `cli` extra."""

from langgraph_client.cli._main import main

__all__ = ["main"]
