"""Every thread and agent of the server, as one user may see them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from ._graph import new_id
from ._messages import Json
from ._requests import Refusal, check_run_request, given_metadata, is_uuid
from ._threads import Agent, Log, Run, Thread


@dataclass(frozen=True)
class Registry:
    agents: dict[str, Agent]
    user: str | None = None  # `None` sees every thread
    all_threads: dict[str, Thread] = field(default_factory=dict)
    # One can be followed before its thread exists.
    logs: defaultdict[str, Log] = field(default_factory=lambda: defaultdict(Log))

    def agent(self, name: object) -> Agent:
        for agent in list(self.agents.values()):
            if name in (agent.name, agent.assistant_id):
                return agent
        if is_uuid(name):
            raise Refusal(404, "Thread or assistant not found.")
        raise Refusal(422, f"Invalid assistant: {name!r}. This server has: {', '.join(self.agents) or 'none'}")

    def find(self, thread_id: str) -> Thread | None:
        thread = self.all_threads.get(thread_id)
        return thread if thread and self.user in (None, thread.record["metadata"].get("owner")) else None

    def hides(self, thread_id: str) -> bool:
        """With auth, a thread's events are refused until the user owns it."""
        return self.user is not None and not self.find(thread_id)

    def get(self, thread_id: str) -> Thread:
        if not is_uuid(thread_id):
            raise Refusal(422, "Invalid thread ID: must be a UUID")
        if thread := self.find(thread_id):
            return thread
        raise Refusal(404, f"Thread with ID {thread_id} not found")

    def create(self, thread_id: str, metadata: Json) -> Thread:
        if not is_uuid(thread_id):
            raise Refusal(422, "Invalid thread ID: must be a UUID")
        if thread_id in self.all_threads:
            raise Refusal(409, f"Thread with ID {thread_id} already exists")
        owner = {} if self.user is None else {"owner": self.user}
        return self.all_threads.setdefault(thread_id, Thread(thread_id, metadata | owner, self.logs[thread_id]))

    def copy(self, original: Thread) -> Thread:
        """A thread with the same checkpoints, but no runs and no events."""
        twin = self.create(new_id(), original.record["metadata"])
        twin.history = [checkpoint.detached() for checkpoint in original.history]
        twin.subgraph_history = [checkpoint.detached() for checkpoint in original.subgraph_history]
        twin.record |= {key: original.record[key] for key in ("values", "interrupts") if key in original.record}
        twin.record["status"] = "interrupted" if twin.record.get("interrupts") else "idle"
        return twin

    def delete(self, thread: Thread) -> None:
        for run in self.all_threads.pop(thread.id).runs:
            thread.cancel(run, "rollback")

    def start_run(self, thread_id: str, request: Json) -> Run:
        if not is_uuid(thread_id):
            raise Refusal(422, "Invalid thread ID")
        agent = self.agent(request.get("assistant_id"))
        check_run_request(request)
        if thread_id not in self.all_threads and request.get("if_not_exists") == "create":
            self.create(thread_id, given_metadata(request))
        if thread := self.find(thread_id):
            return thread.submit(agent, request, self.user)
        raise Refusal(404, "Thread or assistant not found.")
