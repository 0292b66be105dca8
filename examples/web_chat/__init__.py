"""A `useChat` page on a FastAPI backend. `examples/web_chat/start` runs it."""
