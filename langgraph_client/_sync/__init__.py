# Generated from langgraph_client/_async/__init__.py by scripts/generate-sync. Do not edit.
"""The sync client."""
