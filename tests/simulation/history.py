"""A seeded history: what two users and their networks do to one thread, and when."""

import random
from contextlib import suppress
from dataclasses import dataclass

from langgraph_client import ClientTool, Limits, RetryPolicy
from langgraph_client._core.events import CHANNELS
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.control import Control
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.request import RunRequest
from langgraph_client._core.thread.server_traits import ProtocolSupport
from langgraph_client._core.thread.settings import Settings
from langgraph_client.errors import InterruptError
from tests.simulation.network import Network, Refusal
from tests.simulation.server import Server
from tests.simulation.world import Host, World

RETRY = RetryPolicy(max_attempts=4, initial_delay=0.25, max_delay=1)
_FAULTS = ["drop_request", "drop_reply", "stall_reply", "deliver_late", 403, 429, 503]


@dataclass(frozen=True)
class History:
    """Each action is `(steps of the world to let pass first, user, what, *how)`, so it can fall between any two."""

    seed: int
    transports: tuple
    keeps_events_for: float
    may_list: bool
    actions: tuple

    @classmethod
    def of(cls, seed):
        rng = random.Random(seed)
        transports = rng.choice(["sse", "runs"]), rng.choice(["sse", "runs"])
        actions = [(0, 0, *_start(rng))]
        for _ in range(rng.randint(1, 6)):
            steps, user, (what, *how) = (
                rng.choice([rng.randrange(12), rng.randrange(60)]),
                rng.random() < 0.3,
                _any(rng),
            )
            if what == "both_answer":
                actions += [(60, 1, "open"), (30, 0, "answer"), (rng.randrange(4), 1, "answer")]
            else:
                actions.append((steps, int(user), what, *how))
        return cls(seed, transports, rng.choice([120, 120, 4]), rng.random() < 0.9, tuple(actions))


def _start(rng):
    script = rng.choice(["chat", "slow", "ask", "ask", "tool", "fail"])
    return "start", script, rng.choice(["enqueue", "enqueue", "reject", "interrupt", "rollback"]), rng.random() < 0.3


def _any(rng):
    kind = rng.choice(["command", "command", "cancel", "read", "stream"])
    actions = {
        _start(rng): 5,
        ("answer",): 3,
        ("both_answer",): 0.5,
        ("cancel", rng.random() < 0.3): 3,
        ("open",): 2,
        ("fault", kind, rng.choice(_FAULTS)): 5,
        ("break_streams", rng.choice(["cut", "end", "stall"])): 3,
        ("go_down", rng.choice([0.5, 6])): 1,
        ("delayed_run", rng.random() < 0.5): 1,
        ("edit_state",): 0.3,
    }
    return rng.choices(list(actions), list(actions.values()))[0]


class Stream:
    """An open thread stream, and all that was asked of it."""

    def __init__(self, user):
        self.host = Host(user.world, user.network, RETRY)
        self.control = Control(self.host, user.options, ProtocolSupport())
        self.thread, self.opening, self.closing = self.control.thread, self.control.open(), None
        self.first_turn = self.thread.last_turn
        self.commands, self.cancels = [], []
        self._world = user.world

    @property
    def runs(self):
        runs, turn = [self.thread.current], self.first_turn
        while turn := turn.next:
            runs.append(turn.run)
        return list(dict.fromkeys(run for run in runs if run and not isinstance(run, list)))

    @property
    def is_settled(self):
        asked = [self.opening, *self.commands, *self.cancels]
        return all(each.is_done for each in asked) and not any(run.is_followed for run in self.thread.followed)

    def close(self):
        def release():
            self.host.close()
            self.thread.on("released")

        self.closing = self.control.close()
        self._world.waiters[release] = lambda: self.closing.is_done


class User:
    """Each public method is an action of a history."""

    def __init__(self, world, server, name, transport, tools_run):
        self.world, self.server, self.network = world, server, Network(world, server, name)
        tools = {} if tools_run is None else {"local": ClientTool(lambda run: tools_run.append(run), name="local")}
        self.options = StreamOptions(
            *("t", False, "graph", {}, None, transport, CHANNELS, 15, False, Limits(), tools, None, None)
        )
        self.streams = []

    @property
    def stream(self):
        return self.streams[-1]

    def open(self):
        if self.streams:
            self.stream.close()
        self.streams.append(Stream(self))

    def start(self, script, strategy, discards):
        request = RunRequest(Settings(), {"messages": [{"type": "human", "content": script}]}, strategy=strategy)
        self._submit(lambda control: control.submit(Command(request, discards, closes_tool_calls=True)))

    def answer(self):
        with suppress(InterruptError):
            self._submit(lambda control: control.answer({None: "yes"}, RunRequest(Settings()), Settings()))

    def cancel(self, keep_partial):
        if self._is_ready():
            earlier = list(self.stream.commands)
            job = self.stream.control.cancel(keep_partial=keep_partial)
            self.stream.cancels.append(job)

            def check():
                if not job.error and any(each.started and each.started[0].is_busy for each in earlier):
                    self.server.harms.append("a cancel returned, and the run goes on")

            self.world.waiters[check] = lambda: job.is_done

    def fault(self, kind, how):
        self.network.faults[kind].append(how)

    def break_streams(self, how):
        self.network.break_streams(how)

    def go_down(self, seconds):
        self.network.down_until = self.world.now + seconds
        self.network.break_streams("cut")

    def delayed_run(self, is_cancelled):
        """A user who may not list runs cannot tell it from one that is about to begin, and waits for it."""
        if self.server.exists and (is_cancelled or self.server.may_list):
            body = {"input": {"messages": [{"type": "human", "content": "chat"}]}, "multitask_strategy": "enqueue"}
            run = self.server.create(body, "cron", after_seconds=100_000)
            if is_cancelled:
                self.server.cancel(run, "interrupt")

    def edit_state(self):
        with suppress(Refusal):
            self.server.update_state([])

    def _submit(self, submit):
        if self._is_ready():
            self.stream.commands.append(submit(self.stream.control))

    def _is_ready(self):
        if not self.streams or self.stream.opening.error:
            self.open()
        while not self.stream.opening.is_done and self.world.step():
            pass
        return self.stream.thread.phase == "open"


class Play:
    """A history, played. Only the first user runs client-side tools."""

    def __init__(self, history):
        random.seed(history.seed)  # the jitter of retries
        self.world, self.tools_run = World(random.Random(history.seed)), []
        self.server = Server(self.world, keeps_events_for=history.keeps_events_for, may_list=history.may_list)
        self.users = [
            User(self.world, self.server, f"user {index}", transport, None if index else self.tools_run)
            for index, transport in enumerate(history.transports)
        ]
        for steps, user, what, *how in history.actions:
            quiet_from = self.world.now + 10
            while steps and self.world.now < quiet_from and self.world.step():
                steps -= 1
            getattr(self.users[user], what)(*how)
            self.world.notify()

    @property
    def streams(self):
        return [stream for user in self.users for stream in user.streams]

    def settle(self, seconds):
        """Says whether everything came to rest in that time."""
        deadline, streams = self.world.now + seconds, self.streams
        self.world.notify()
        while self.server.is_busy or not all(stream.is_settled for stream in streams):
            if self.world.now > deadline or not self.world.step():
                return False
        return True
