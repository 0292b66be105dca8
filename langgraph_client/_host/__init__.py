"""The LangGraph server that this process is, when the client is used in a graph or a custom route."""
