# Generated from langgraph_client/_async/jobs/__init__.py by scripts/generate-sync. Do not edit.
"""The everyday jobs, built on thread streams."""
