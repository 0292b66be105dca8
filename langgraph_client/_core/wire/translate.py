"""From the frames of a run's own stream to protocol events, so that no fold knows which wire it reads.

A run that was started by the thread protocol has envelopes here, which need only the server's finishing touches.
Any other has the classic frames, in which subgraphs and tool calls must be read out of the graph's tasks.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from langgraph_client._core.codec import Json, as_dict, dicts_in, loads, without_none
from langgraph_client._core.events import Namespace
from langgraph_client._core.folds.message import opening_of, stored_ending_of
from langgraph_client._core.folds.scopes import is_within
from langgraph_client._core.states import as_on_thread_protocol, kind_of, messages_in
from langgraph_client._core.wire.chunks import ChunkedMessage
from langgraph_client._core.wire.mirror import mirror_of
from langgraph_client._core.wire.sse import Frame
from langgraph_client._core.wire.steps import Steps
from langgraph_client.errors import ProtocolError, StreamGapError

_Events = Iterator[Json]


class Translator:
    def __init__(self, run_id: str, graph_name: str, last_seq: int = 0) -> None:
        self.has_started = False
        """The run's first frame has been seen."""
        self.steps = Steps()
        self.has_ended = False
        """The server has marked the end of the stream, which only newer ones do."""
        self._run_id, self._graph_name, self._seq = run_id, graph_name, last_seq
        self._timestamp = 0
        self._children: dict[Namespace, str] = {}  # "seen", then "started", then "ended"
        self._tasks: dict[str, list[str]] = {}  # those running, with the ids of their tool calls
        self._states: dict[Namespace, Any] = {}
        self._calls: set[tuple[Namespace, str]] = set()
        self._messages: dict[tuple[object, str], ChunkedMessage] = {}

    def root(self, status: str, error: str | None = None) -> Json:
        return self._event("lifecycle", (), without_none(event=status, graph_name=self._graph_name, error=error))

    def state(self, values: Any) -> Json:
        return self._event("values", (), values)

    def translate(self, frame: Frame) -> list[Json]:
        name, payload, frame_id = frame
        mode, *segments = name.decode(errors="replace").split("|")
        data = loads(payload) if payload else None
        milliseconds = frame_id.partition(b"-")[0]
        self._timestamp = int(milliseconds) if milliseconds.isdigit() else int(time.time() * 1000)
        try:
            if isinstance(data, dict) and data.get("type") == "event" and "params" in data:
                return list(self._envelope(data["method"], data["params"]))
            return list(self._classic(mode, tuple(segments), data))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ProtocolError(f"The server sent a malformed {mode[:50]!r} frame.") from error

    def _event(self, method: str, namespace: Namespace, data: Any, **more: Any) -> Json:
        self._seq += 1
        params = {"namespace": list(namespace), "timestamp": self._timestamp, "data": data, **more}
        return {
            "type": "event",
            "event_id": f"{self._run_id}:{self._seq}",
            "seq": self._seq,
            "method": method,
            "params": params,
        }

    def _envelope(self, method: str, params: Json) -> _Events:
        namespace, data = tuple(params.get("namespace") or ()), params.get("data")
        self._timestamp = params.get("timestamp", self._timestamp)
        if method == "lifecycle":
            namespace = tuple(as_dict(data).get("namespace") or namespace)
            if not namespace:
                return
        elif method in ("values", "updates"):
            yield from self._interrupts(namespace, params.get("interrupts") or as_dict(data).get("__interrupt__"))
            data = as_on_thread_protocol(_without_interrupts(data))
        elif method.startswith("custom:"):
            method, data = "custom", {"name": method.removeprefix("custom:"), "payload": data}
        yield self._event(method, namespace, data, **without_none(node=params.get("node")))
        if method == "tools":
            yield from (self._event("messages", *mirrored) for mirrored in mirror_of(namespace, as_dict(data)))

    def _classic(self, mode: str, namespace: Namespace, data: Any) -> _Events:
        if not namespace:
            self.steps.take(mode, data)
        elif not namespace[-1].isdigit() and self._children.setdefault(namespace, "new") in ("new", "seen"):
            yield from self._start_child(namespace, mode, data)
        if mode == "messages":
            yield from self._message(namespace, *data)
        elif mode in ("values", "updates"):
            yield from self._interrupts(namespace, as_dict(data).get("__interrupt__"))
            rest = _without_interrupts(data)
            if mode == "values":  # with an interrupt, a state that is no dict is left out
                self._states[namespace] = rest if rest != {} or data == {} else self._states.get(namespace)
                yield self._event(mode, namespace, self._states[namespace])
            elif rest != {} or data == {}:
                yield self._event(mode, namespace, rest)
        elif mode == "tasks":
            yield from self._task_start(namespace, data) if "input" in data else self._task_end(namespace, data)
            yield self._event(mode, namespace, data)
        elif mode == "error":
            yield self.root("failed", str(as_dict(data).get("message") or as_dict(data).get("error") or data))
        elif mode == "gap":
            raise StreamGapError(f"The server no longer has some of the run's events: {as_dict(data).get('reason')!r}.")
        elif mode == "end":
            self.has_ended = True
        elif mode == "metadata":
            self.has_started = True
        elif not mode.startswith("messages/"):
            yield self._event(mode, namespace, data)

    def _interrupts(self, namespace: Namespace, interrupts: object) -> _Events:
        for interrupt in dicts_in(interrupts):
            data = {"interrupt_id": interrupt.get("id"), "payload": interrupt.get("value")}
            yield self._event("input.requested", namespace, data)

    def _start_child(self, namespace: Namespace, mode: str, data: Any) -> _Events:
        if mode == "values" and self._children[namespace] == "new":
            self._children[namespace] = "seen"  # its name comes with its first task
            return
        self._children[namespace] = "started"
        node, _, task_id = namespace[-1].partition(":")
        agent = as_dict(as_dict(data).get("metadata")).get("lc_agent_name") if mode == "tasks" else None
        calls = self._tasks.get(task_id, [])
        cause = {"type": "toolCall", "tool_call_id": calls[0]} if len(calls) == 1 else None
        start = without_none(event="started", graph_name=agent or node, trigger_call_id=task_id or None, cause=cause)
        yield self._event("lifecycle", namespace, start)

    def _task_start(self, namespace: Namespace, task: Json) -> _Events:
        calls = _calls_of(task)
        self._tasks[task["id"]] = [call["id"] for call in calls]
        for call in calls:
            self._calls.add((namespace, call["id"]))
            data = {
                "event": "tool-started",
                "tool_call_id": call["id"],
                "tool_name": call["name"],
                "input": call["args"],
            }
            yield self._event("tools", namespace, data)

    def _task_end(self, namespace: Namespace, task: Json) -> _Events:
        error = task.get("error") and str(as_dict(task["error"]).get("message") or task["error"])
        status = "interrupted" if task.get("interrupts") else "failed" if error else "completed"
        own = (*namespace, f"{task.get('name')}:{task['id']}")
        for child in [child for child, stage in self._children.items() if stage != "ended" and is_within(child, own)][
            ::-1
        ]:
            if self._children[child] == "seen":
                yield from self._start_child(child, "end", None)
            self._children[child] = "ended"
            yield self._event("lifecycle", child, without_none(event=status, error=error))
        for call_id in self._tasks.pop(task["id"], ()):
            if status == "failed" and (namespace, call_id) in self._calls:
                yield self._event(
                    "tools", namespace, {"event": "tool-error", "tool_call_id": call_id, "message": error}
                )
            self._calls.discard((namespace, call_id))

    def _message(self, namespace: Namespace, message: Json, metadata: Json) -> _Events:
        kind, message_id = kind_of(message), message.get("id")
        if kind == "tool" and (namespace, message.get("tool_call_id")) in self._calls:
            self._calls.remove((namespace, message["tool_call_id"]))
            data = {"event": "tool-finished", "tool_call_id": message["tool_call_id"], "output": message}
            yield self._event("tools", namespace, data)
        elif kind == "ai":
            if message.get("type") == "AIMessageChunk":
                message_id, steps = self._chunk(metadata.get("langgraph_checkpoint_ns"), message)
            else:
                steps = [opening_of(message), *stored_ending_of(message)]
            for step in steps:
                yield self._event(
                    "messages", namespace, step, node=metadata.get("langgraph_node"), message_id=message_id
                )

    def _chunk(self, task: object, chunk: Json) -> tuple[str, list[Json]]:
        key = (task, chunk["id"])
        message, steps = self._messages.get(key), []
        if message is None:
            # Some providers put their own id on a first, empty chunk, and LangChain puts its own on the rest.
            waiting = [place for place, other in self._messages.items() if place[0] == task and other.is_empty]
            if waiting and str(chunk["id"]).startswith("lc_run") and not str(waiting[0][1]).startswith("lc_run"):
                message = self._messages.pop(waiting[0])
            else:
                message, steps = ChunkedMessage(chunk["id"]), [opening_of(chunk)]
            self._messages[key] = message
        steps += message.add(chunk)
        if chunk.get("chunk_position") == "last":
            steps += self._messages.pop(key).finish()
        return message.id, steps


def _without_interrupts(data: Any) -> Any:
    return {key: value for key, value in data.items() if key != "__interrupt__"} if isinstance(data, dict) else data


def _calls_of(task: Json) -> list[Json]:
    given = task["input"]
    calls = [
        call
        for call in dicts_in(given) or [as_dict(as_dict(given).get("tool_call"))]
        if call.get("type") == "tool_call"
    ]
    if not calls and "tool" in str(task.get("name")).lower():
        # A hand-built `ToolNode` is given the whole state, so only its name sets it apart from a review step.
        messages = [message for _, _, message in messages_in(given)]
        calls = dicts_in(messages[-1].get("tool_calls")) if messages else []
    return calls
