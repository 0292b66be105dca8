# Generated from langgraph_client/_async/resources/__init__.py by scripts/generate-sync. Do not edit.
"""One class for each resource of the REST API."""
