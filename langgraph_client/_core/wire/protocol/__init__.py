"""The thread protocol: one connection for a whole thread, over SSE or a WebSocket."""
