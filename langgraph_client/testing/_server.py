"""The server that tests hold."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Self

from ._commands import Command
from ._engine import play
from ._faults import Break, Faults, Refuse
from ._replay import load
from ._script import Script, graph_of
from ._threads import Agent, Threads

if TYPE_CHECKING:
    from ._listener import Listener


class FakeServer:
    """A LangGraph server on a loopback port that plays scripts. It listens inside `with` or `async with`.

    Args:
        agents: The script of each assistant, by name.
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
        thread_protocol: bool = True,
        races: bool = False,
        port: int = 0,
    ) -> None:
        self.commands: list[Command] = []
        self._agents: dict[str, Agent] = {}
        self._faults = Faults()
        self._thread_protocol, self._races, self._port = thread_protocol, races, port
        self._listener: Listener | None = None
        if not isinstance(agents, Mapping | None):
            raise TypeError('FakeServer takes scripts by name: FakeServer({"agent": script})')
        for name, script in (agents or {}).items():
            self.add(name, script)

    @property
    def url(self) -> str:
        """Where it listens."""
        if self._listener is None:
            raise RuntimeError("The server is not listening: use it in a `with` block.")
        return self._listener.url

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

    def cut(self, *, after: int = 0) -> None:
        """Send `after` more events, then drop the connection that carries the next one. The run goes on."""
        self._faults.breaks.append(Break("cut", after))

    def stall(self, *, after: int = 0) -> None:
        """Send `after` more events, then leave the connection of the next one open and silent. The run goes on."""
        self._faults.breaks.append(Break("stall", after))

    def refuse(self, status: int, *, path: str = "", times: int = 1, retry_after: int | None = None) -> None:
        """Answer the next `times` requests whose path contains `path` with this status, and do not carry them out."""
        if not 400 <= status <= 599:
            raise ValueError(f"status must be from 400 to 599, not {status}")
        headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
        self._faults.refusals.append(Refuse(status, path, headers, times))

    def __enter__(self) -> Self:
        try:
            from ._http import Backend
            from ._listener import Listener
        except ModuleNotFoundError as error:
            raise ImportError(f"FakeServer needs {error.name}: pip install 'langgraph-client[testing]'") from error
        if self._listener:
            raise RuntimeError("The server is already listening.")
        backend = Backend(Threads(self._agents), self.commands, self._races)
        listener = Listener(backend, self._faults, thread_protocol=self._thread_protocol, port=self._port)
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
