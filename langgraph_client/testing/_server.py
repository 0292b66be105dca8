"""The server that tests hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from ._arguments import as_json
from ._commands import Command
from ._engine import play
from ._faults import Break, Faults, Refuse
from ._registry import Registry
from ._replay import load
from ._requests import Refusal
from ._script import Script, graph_of
from ._threads import Agent

if TYPE_CHECKING:
    from ._http import Backend
    from ._listener import Listener

_STREAM_EVERYTHING = {
    "stream_mode": ["values", "updates", "messages-tuple", "tasks", "custom"],
    "stream_subgraphs": True,
    "stream_resumable": True,
    "if_not_exists": "create",
}


class FakeServer:
    """A LangGraph server on a loopback port that plays scripts. It listens inside `with` or `async with`.

    Args:
        agents: The script of each assistant, by name.
        auth: Takes a request's headers, and gives the user's name, or `None` for a 401. A thread belongs to the user
            who made it, and is a 404 to every other.
        thread_protocol: `False` leaves only the run routes, as on an older server.
        races: Lose or repeat events when a client connects in the middle of a fast run, as the real server can.
        port: The default is any free one.

    Attributes:
        commands: What clients have asked for, oldest first.
    """

    def __init__(
        self,
        agents: Mapping[str, Script] | None = None,
        *,
        auth: Callable[[Mapping[str, str]], str | None] | None = None,
        thread_protocol: bool = True,
        races: bool = False,
        port: int = 0,
    ) -> None:
        self.commands: list[Command] = []
        self._agents: dict[str, Agent] = {}
        self._faults = Faults()
        self._thread_protocol, self._races, self._port = thread_protocol, races, port
        self._auth = auth
        self._listener: Listener | None = None
        if not (auth is None or callable(auth)):
            raise TypeError("auth must be a function from a request's headers to its user's name, or None")
        if not isinstance(agents, Mapping | None):
            raise TypeError('FakeServer takes scripts by name: FakeServer({"agent": script})')
        for name, script in (agents or {}).items():
            self.add(name, script)

    @property
    def url(self) -> str:
        """Where it listens."""
        return self._listening().url

    def add(self, assistant_id: str, script: Script) -> None:
        """Play `script` for each run of this assistant."""
        graph = graph_of(script)
        self._agents[assistant_id] = Agent(assistant_id, graph, partial(play, graph))

    def replay(self, assistant_id: str, path: str | PathLike[str]) -> None:
        """Play a `Recorder`'s file for this assistant. A thread's nth run is the nth recorded, whatever its input.

        Raises:
            RecordingError: The file is damaged.
        """
        self._agents[assistant_id] = load(assistant_id, path)

    def start_run(self, thread_id: str, assistant_id: str, input: Any = None, **options: Any) -> str:
        """Start a run as someone else would, such as another tab or a cron job, and return its id at once.

        It creates a missing thread, passes any `auth`, and is not listed in `commands`.

        Args:
            thread_id: The thread.
            assistant_id: The agent.
            input: The run's input.
            **options: More of the request's body, such as `command`, `multitask_strategy` or `after_seconds`.

        Raises:
            ValueError: The server refuses the request.
        """
        request = as_json({**_STREAM_EVERYTHING, "assistant_id": assistant_id, "input": input, **options})
        try:
            return self._listening().call(lambda backend: backend.threads.start_run(thread_id, request).id)
        except Refusal as refusal:
            raise ValueError(f"The run was refused with {refusal}") from None

    def cut(self, *, after: int = 0) -> None:
        """Send `after` more events, then drop the connection that carries the next one. The run goes on."""
        self._faults.breaks.append(Break("cut", after))

    def stall(self, *, after: int = 0) -> None:
        """Send `after` more events, then leave the connection of the next one open and silent. The run goes on."""
        self._faults.breaks.append(Break("stall", after))

    def expire_events(self) -> None:
        """Forget every event so far, as a deployment does after a while. States stay, and so do open connections."""

        def expire(backend: Backend) -> None:
            for log in backend.threads.logs.values():
                log.expire()

        self._listening().call(expire)

    def refuse(self, status: int, *, path: str = "", times: int = 1, retry_after: int | None = None) -> None:
        """Answer the next `times` requests whose path contains `path` with this status, and do not carry them out."""
        if not 400 <= status <= 599:
            raise ValueError(f"status must be from 400 to 599, not {status}")
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self._faults.refusals.append(Refuse(status, path, headers, times))

    def _listening(self) -> Listener:
        if self._listener is None:
            raise RuntimeError("The server is not listening: use it in a `with` block.")
        return self._listener

    def __enter__(self) -> Self:
        try:
            from ._http import Backend
            from ._listener import Listener
        except ModuleNotFoundError as error:
            raise ImportError(f"FakeServer needs {error.name}: pip install 'langgraph-client[testing]'") from error
        if self._listener:
            raise RuntimeError("The server is already listening.")
        backend = Backend(Registry(self._agents), self.commands, self._races)
        listener = Listener(
            backend, self._faults, auth=self._auth, thread_protocol=self._thread_protocol, port=self._port
        )
        listener.start()
        self._listener = listener
        return self

    def __exit__(self, *exception: object) -> None:
        listener, self._listener = self._listener, None
        if listener:
            listener.stop()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: object) -> None:
        self.__exit__()
