"""Where a message ends on the JavaScript server's run streams, whose chunks do not say.

A provider's stop reason and usage mark an end. Failing those, a message is over when its task is.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from langgraph_client._core.codec import Json, as_dict, dicts_in, text_of
from langgraph_client._core.events import MessageEvent, MessageStarted, Namespace
from langgraph_client._core.states import messages_in
from langgraph_client._core.wire.checks import required
from langgraph_client._core.wire.runs.chunks import ChunkDecoder

_Events = Iterator[MessageEvent]
_STOP_FIELDS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")


def is_js_chunk(message: Json, metadata: Json) -> bool:
    """A JavaScript chunk has a whole message's type. A node's message may have a chunk's fields, but no model."""
    return message.get("type") == "ai" and "tool_call_chunks" in message and "ls_model_type" in metadata


class _Call(Struct):
    """One call of a model."""

    id: str
    namespace: Namespace
    task: str
    chunk_count: int = 0
    usage_count: int = 0
    has_calls: bool = False
    has_stop_reason: bool = False
    has_late_usage: bool = False
    is_finished: bool = False

    @property
    def looks_over(self) -> bool:
        return self.has_stop_reason or self.has_late_usage

    def note(self, chunk: Json) -> None:
        told = as_dict(chunk.get("response_metadata")) | as_dict(chunk.get("additional_kwargs"))
        self.has_stop_reason |= any(map(told.get, _STOP_FIELDS))
        self.has_calls |= bool(chunk["tool_call_chunks"])
        self.chunk_count += 1
        if chunk.get("usage_metadata"):  # some providers count the input in the first chunk, or count in each
            self.usage_count += 1
            self.has_late_usage = self.usage_count < self.chunk_count


class JsChunks:
    def __init__(self, chunks: ChunkDecoder) -> None:
        self._chunks = chunks
        self._calls: dict[tuple[str, str], _Call] = {}  # of the tasks that are running

    def decode(self, namespace: Namespace, chunk: Json, metadata: Json, payload: bytes) -> _Events:
        task = str(metadata.get("langgraph_checkpoint_ns"))
        message_id = required(chunk.get("id"), str, "id")
        call = self._calls.get((task, message_id))
        if call and call.is_finished and not (chunk["content"] or chunk["tool_call_chunks"]):
            return  # the usage once more
        if call is None or call.is_finished:
            for earlier in self._calls.values():
                if earlier.task == task and earlier.looks_over:
                    yield from self._finish(earlier)
            call = self._calls[task, message_id] = _Call(message_id, namespace, task)
        for event in self._chunks.decode(namespace, chunk, metadata, payload):
            if isinstance(event, MessageStarted):
                event.task = None  # so that it is not taken for dead when it falls silent, as finished ones do here
            yield event
        call.note(chunk)
        if call.has_stop_reason and chunk.get("usage_metadata"):
            yield from self._finish(call)

    def note_return(self, task: object) -> _Events:
        """A node has returned a message of its own making, perhaps out of a model's, which must then be whole."""
        calls = [call for call in self._calls.values() if call.task == task]
        for call in calls:
            if call.looks_over or call is calls[-1]:
                yield from self._finish(call)

    def end_task(self, task_id: str, writes: Any, *, has_failed: bool) -> _Events:
        calls = [call for call in self._calls.values() if call.task.endswith(task_id)]
        return self._end(calls, writes, has_failed)

    def end_step(self, namespace: Namespace, state: Any) -> _Events:
        """End a step's messages, in a run whose creator did not ask for `tasks`."""
        return self._end([call for call in self._calls.values() if call.namespace == namespace], state, False)

    def end_run(self) -> _Events:
        return self._end(list(self._calls.values()), None, False)

    def _end(self, calls: list[_Call], writes: Any, has_failed: bool) -> _Events:
        returned = {key: message for key, _, message in messages_in(writes)} if calls else {}
        for index, call in enumerate(calls):
            del self._calls[call.task, call.id]
            # If a later call in its task has an end, this one would have had one too. It was an attempt that failed.
            broke_off = has_failed or any(later.looks_over for later in calls[index + 1 :] if later.task == call.task)
            if call.looks_over or call.id in returned or not broke_off:
                yield from self._finish(call, returned.get(call.id))

    def _finish(self, call: _Call, whole: Json | None = None) -> _Events:
        """Some models stream only their text, so `whole` may have more."""
        if call.is_finished:
            return
        call.is_finished = True
        last: Json = {"id": call.id, "content": "", "chunk_position": "last"}
        if whole and not call.has_calls:
            asked = enumerate(dicts_in(whole.get("tool_calls")))
            last["tool_call_chunks"] = [one | {"index": i, "args": text_of(one.get("args"))} for i, one in asked]
        if whole and not call.usage_count:
            last["usage_metadata"] = whole.get("usage_metadata")
        yield from self._chunks.decode(call.namespace, last, {"langgraph_checkpoint_ns": call.task}, b"")
