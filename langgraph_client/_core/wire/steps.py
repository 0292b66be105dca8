"""What the classic frames show of the root graph's steps, to tell a stream that is over from one that was cut."""

from __future__ import annotations

from langgraph_client._core.codec import Json, as_dict


class Steps:
    def __init__(self) -> None:
        self.private_keys: tuple[str, ...] = ()
        """Those of the state that the graph's output schema keeps out of `values`."""
        self._touched_keys: set[str] = set()
        self._working: dict[str, str] = {}  # the node of each task that has yet to report

    @property
    def is_mid_step(self) -> bool:
        return bool(self._working)

    def take(self, mode: str, fields: Json) -> None:
        if mode == "tasks" and "input" in fields:
            self._working[fields["id"]] = str(fields.get("name"))
            self._touched_keys.update(as_dict(fields["input"]))
        elif mode == "tasks":
            self._working.pop(fields["id"], None)
            self._touched_keys.update(as_dict(fields.get("result")))
        elif mode == "updates":  # a task whose writes were cached has an update, but no end
            self._working = {task: node for task, node in self._working.items() if node not in fields}
        elif mode == "values":
            self._working.clear()
            self.private_keys = tuple(self._touched_keys - fields.keys())
        elif mode == "error":
            self._working.clear()
