# Generated from langgraph_client/_async/transports/__init__.py by scripts/generate-sync. Do not edit.
"""The ways to reach the thread protocol of a server."""
