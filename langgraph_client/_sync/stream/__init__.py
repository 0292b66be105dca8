# Generated from langgraph_client/_async/stream/__init__.py by scripts/generate-sync. Do not edit.
"""The thread stream."""
