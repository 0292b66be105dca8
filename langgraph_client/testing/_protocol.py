"""Encodes a thread's frames as thread-protocol events.

The real server does this anew for each connection, from the frames that it gets. Most of the protocol's traps follow
from that: numbers that shift when a frame is not replayed, and ends of runs worked out from today's state.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ._graph import Namespace
from ._messages import Json, as_text, trimmed
from ._requests import Refusal
from ._run_stream import milliseconds
from ._threads import END, Frame, Run

CHANNELS = ("values", "updates", "messages", "tools", "custom", "lifecycle", "input", "tasks", "checkpoints")
Events: TypeAlias = Iterator[Json]


@dataclass(frozen=True)
class Subscription:
    channels: list[str]
    namespaces: list[list[str]]
    depth: int | None

    @classmethod
    def parse(cls, params: Json) -> Subscription:
        channels = params.get("channels")
        if not isinstance(channels, list) or not channels:
            raise Refusal(400, "channels is required and must be a non-empty array")
        if unknown := [str(name) for name in channels if name not in CHANNELS and not str(name).startswith("custom:")]:
            raise Refusal(400, f"channels contains unsupported entries: {', '.join(unknown)}")
        return cls(channels, params.get("namespaces") or [], params.get("depth"))

    def wants(self, event: Json) -> bool:
        channel, params = event["method"].removesuffix(".requested"), event["params"]
        name = params["data"].get("name") if channel == "custom" and isinstance(params["data"], dict) else None
        if channel not in self.channels and not (name and f"custom:{name}" in self.channels):
            return False
        return not self.namespaces or any(self._covers(prefix, params["namespace"]) for prefix in self.namespaces)

    def _covers(self, prefix: list[str], namespace: list[str]) -> bool:
        below = len(namespace) - len(prefix)
        within = below >= 0 and (self.depth is None or below <= self.depth)
        return within and all(
            wanted in (got, got.partition(":")[0]) for wanted, got in zip(prefix, namespace, strict=False)
        )


class Connection:
    """What one connection has been told so far."""

    def __init__(self) -> None:
        self.seq = 0
        self.run: _RunEncoder | None = None

    def events(self, frame: Frame) -> Events:
        if frame.run.deleted or frame.run.job is None:
            return
        if self.run is None or self.run.run is not frame.run:
            self.run = _RunEncoder(frame.run)
        for event in self.run.encode(frame):
            self.seq += 1
            yield {**event, "seq": self.seq}


class _RunEncoder:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._statuses: dict[Namespace, str] = {}
        self._graph_names: dict[Namespace, str] = {(): run.agent.name}
        self._asked: set[str] = set()
        self._uses_of_id: Counter[int] = Counter()
        self._frame_id = 0

    def encode(self, frame: Frame) -> Events:
        self._frame_id = frame.id
        if not self._statuses:
            yield from self._lifecycle((), "running")
        if frame.event == "error":
            yield from self._lifecycle((), "failed", error=frame.data["message"])
        elif frame.event == END:
            yield from self._end()
        elif frame.event != "metadata":
            method, *path = frame.event.split("|")
            namespace = tuple(path)
            self._statuses |= {namespace[: depth + 1]: "started" for depth in range(len(namespace))}
            is_envelope = self.run.job and self.run.job.on_thread_protocol
            yield from (self._from_envelope if is_envelope else self._from_plain)(method, namespace, frame.data)

    def _from_envelope(self, method: str, namespace: Namespace, envelope: Json) -> Events:
        data = envelope["params"]["data"]
        if method == "lifecycle":
            child = tuple(data["namespace"])
            if data["event"] == "started":
                self._statuses[child], self._graph_names[child] = "started", data.get("graph_name")
                yield self._event(method, child, data)
            else:
                yield from self._lifecycle(
                    child, data["event"], **({"error": data["error"]} if "error" in data else {})
                )
            return
        if method == "values":
            yield from self._ask(namespace, [*envelope["params"]["interrupts"], *_interrupts_in(data)])
        elif method.startswith("custom:"):
            method, data = "custom", {"name": method.removeprefix("custom:"), "payload": data}
        shown = trimmed(data) if method in ("values", "updates") else data
        yield self._event(method, namespace, shown, timestamp=envelope["params"]["timestamp"])
        if method == "tools" and data["event"] == "tool-finished" and isinstance(data.get("output"), dict):
            yield from self._mirror((*namespace, f"tools:{data['tool_call_id']}"), data)

    def _from_plain(self, method: str, namespace: Namespace, data: Any) -> Events:
        if method == "tasks":
            yield self._event(method, namespace, data)
        elif method == "custom":
            yield self._event(method, namespace, {"payload": data})
        elif method in ("values", "updates"):
            node = None
            if method == "updates" and len(data) == 1 and "__interrupt__" not in data:
                [(node, data)] = data.items()
                data = data if isinstance(data, dict) else {"value": data}
            yield from self._ask(namespace, _interrupts_in(data))
            if state := trimmed(data):
                yield self._event(method, namespace, state, **({"node": node} if node else {}))
            children = [child for child in self._open_children() if child[:-1] == namespace]
            if finished := [child for child in children if child[-1].partition(":")[0] == node]:
                yield from self._lifecycle(finished[0], "completed")

    def _ask(self, namespace: Namespace, interrupts: list[Json]) -> Events:
        if new := [interrupt for interrupt in interrupts if interrupt["id"] not in self._asked]:
            for interrupt in new:
                self._asked.add(interrupt["id"])
                data = {
                    "interrupt_id": interrupt["id"],
                    **({"payload": interrupt["value"]} if "value" in interrupt else {}),
                }
                yield self._event("input.requested", namespace, data, synthetic=("input", interrupt["id"]))
            yield from self._lifecycle((), "interrupted")

    def _mirror(self, namespace: Namespace, finished: Json) -> Events:
        """A tool's result again, as a message."""
        output, call_id = finished["output"], finished["tool_call_id"]
        block = {"type": "text", "text": as_text(output.get("content", ""))}
        for data in (
            {"event": "message-start", "role": "tool", "id": output.get("id"), "tool_call_id": call_id},
            {"event": "content-block-start", "index": 0, "content": {**block, "text": ""}},
            {"event": "content-block-delta", "index": 0, "content": block},
            {"event": "content-block-finish", "index": 0, "content": block},
            {"event": "message-finish", "metadata": {}},
        ):
            yield self._event("messages", namespace, data)

    def _end(self) -> Events:
        if self._statuses[()] != "running":
            return
        for child in sorted(self._open_children(), key=len, reverse=True):
            yield from self._lifecycle(child, "completed")
        history = self.run.thread.history
        on_success = "interrupted" if history and history[-1].interrupts else "completed"
        yield from self._lifecycle(
            (), {"success": on_success, "error": "failed"}.get(self.run.record["status"], "interrupted")
        )

    def _open_children(self) -> list[Namespace]:
        return [namespace for namespace, status in self._statuses.items() if status == "started"]

    def _lifecycle(self, namespace: Namespace, status: str, **fields: Any) -> Events:
        if self._statuses.get(namespace) != status:
            self._statuses[namespace] = status
            name = self._graph_names.get(namespace) or namespace[-1].partition(":")[0]
            yield self._event(
                "lifecycle", namespace, {"event": status, "graph_name": name, **fields}, synthetic=("lc", status)
            )

    def _event(
        self, method: str, namespace: Namespace, data: Any, synthetic: tuple[str, str] | None = None, **params: Any
    ) -> Json:
        if synthetic:
            event_id = f"synth:{self.run.id}:" + "|".join((synthetic[0], "\0".join(namespace), synthetic[1]))
        else:
            event_id = f"{self._frame_id}-0.{self._uses_of_id[self._frame_id]}".removesuffix(".0")
            self._uses_of_id[self._frame_id] += 1
        params = {"namespace": list(namespace), "timestamp": milliseconds(), "data": data, **params}
        return {"type": "event", "event_id": event_id, "seq": 0, "method": method, "params": params}


def _interrupts_in(state: Any) -> list[Json]:
    """The real server mistakes a state that is a list for a list of interrupts."""
    entries = state.get("__interrupt__", []) if isinstance(state, dict) else state if isinstance(state, list) else []
    return [entry for entry in entries if isinstance(entry, dict) and "id" in entry]
