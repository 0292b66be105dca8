"""Who is at work: a subagent for each subgraph, and a step for each node that is writing a message."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from langgraph_client.parts import SubgraphEnd, SubgraphStart

from .._content import Json, present

SUBAGENT_FAILED = "The subagent did not complete."


class Progress:
    def __init__(self, send: Callable[[Json], None]) -> None:
        self._send = send
        self._subagents: set[str] = set()
        self._writers: Counter[tuple[str | None, str]] = Counter()

    def owner_of(self, namespace: list[str]) -> Json:
        """The field that attributes an event to its subagent, if it has one."""
        ids = ("|".join(namespace[:depth]) for depth in range(len(namespace), 0, -1))
        return present(subagentRunId=next((found for found in ids if found in self._subagents), None))

    def start_subagent(self, part: SubgraphStart) -> None:
        own_id, name = "|".join(part.namespace), part.graph_name or part.namespace[-1].partition(":")[0]
        parent = self.owner_of(part.namespace).get("subagentRunId")
        self._subagents.add(own_id)
        fields = present(name=name, parentSubagentRunId=parent, parentToolCallId=part.tool_call_id)
        self._send({"type": "SUBAGENT_STARTED", "subagentRunId": own_id, **fields})

    def end_subagent(self, part: SubgraphEnd) -> None:
        owner = self.owner_of(part.namespace)
        if part.status == "failed":
            self._send({"type": "SUBAGENT_ERROR", **owner, "message": SUBAGENT_FAILED})
        else:
            outcome = {"type": "success" if part.status == "completed" else "suspended"}
            self._send({"type": "SUBAGENT_FINISHED", **owner, "outcome": outcome})

    def start_step(self, node: str, owner: Json) -> None:
        """A node may run several times side by side, but a step's name may be open only once."""
        key = owner.get("subagentRunId"), node
        self._writers[key] += 1
        if self._writers[key] == 1:
            self._send({"type": "STEP_STARTED", "stepName": node, **owner})

    def end_step(self, node: str, owner: Json) -> None:
        key = owner.get("subagentRunId"), node
        self._writers[key] -= 1
        if not self._writers[key]:
            self._send({"type": "STEP_FINISHED", "stepName": node, **owner})
