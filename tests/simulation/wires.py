"""How each wire spells what a run of the model server logs."""

from msgspec.json import encode


def _protocol_events(method, data):
    if method == "start":
        yield "messages", {"event": "message-start", "role": "ai", "id": data}, {}
        yield "messages", {"event": "content-block-start", "index": 0, "content": {"type": "text", "text": ""}}, {}
    elif method == "token":
        yield "messages", {"event": "content-block-delta", "index": 0, "delta": {"text": data[1]}}, {}
    elif method == "finish":
        block = {"type": "text", "text": data[1]}
        yield "messages", {"event": "content-block-finish", "index": 0, "content": block}, {}
        yield "messages", {"event": "message-finish"}, {}
    elif method == "interrupt":
        yield "values", data[1], {"interrupts": [data[0]]}
    else:
        yield method, data, {}


def _envelope(event_id, ms, method, data, **more):
    params = {"namespace": [], "timestamp": ms, "data": data, **more}
    return encode({"type": "event", "event_id": event_id, "seq": 0, "method": method, "params": params})


def lifecycle(run, ms, status):
    return _envelope(f"synth:{run.id}:lc||{status}", ms, "lifecycle", {"event": status})


def on_thread(run, entry):
    """A run that the run routes started has no messages here."""
    ms, method, data = entry
    if method == "interrupt":
        asked = {"interrupt_id": data[0]["id"], "payload": data[0]["value"]}
        yield _envelope(f"{ms}-0.1", ms, "input.requested", asked)
        yield lifecycle(run, ms, "interrupted")
    for channel, payload, _ in _protocol_events(method, data):
        if run.on_protocol or channel != "messages":
            yield _envelope(f"{ms}-0", ms, channel, payload)


def on_own_stream(run, entry):
    ms, method, data = entry
    frame_id = b"%d-0" % ms
    if method == "metadata":
        yield b"metadata", encode(data), frame_id
    elif run.on_protocol:
        for channel, payload, more in _protocol_events(method, data):
            yield channel.encode(), _envelope(None, ms, channel, payload, **more), frame_id
    elif method in ("token", "finish"):
        text, position = (data[1], None) if method == "token" else ("", "last")
        chunk = {"content": text, "type": "AIMessageChunk", "id": data[0], "chunk_position": position}
        yield b"messages", encode([chunk, {"langgraph_node": "work"}]), frame_id
    elif method == "interrupt":
        yield b"updates", encode({"__interrupt__": [data[0]]}), frame_id
        yield b"values", encode({**data[1], "__interrupt__": [data[0]]}), frame_id
    elif method == "values":
        yield b"values", encode(data), frame_id
