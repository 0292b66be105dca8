# Generated from langgraph_client/_async/__init__.py by scripts/generate-sync. Do not edit.
"""The part of the client that does I/O. `scripts/generate-sync` makes `_sync` from `_async`."""
