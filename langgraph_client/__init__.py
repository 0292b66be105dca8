"""Stream from LangGraph agent servers."""
