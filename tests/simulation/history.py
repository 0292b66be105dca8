"""A seeded history: what two users and their networks do to one thread, and when."""

import random
from contextlib import suppress
from dataclasses import dataclass

from langgraph_client import ClientTool, Limits, RetryPolicy
from langgraph_client._core.events import CHANNELS
from langgraph_client._core.thread.command import Command
from langgraph_client._core.thread.control import Control
from langgraph_client._core.thread.options import StreamOptions
from langgraph_client._core.thread.server.request import RunRequest
from langgraph_client._core.thread.server.settings import Settings
from langgraph_client._core.thread.server.traits import ServerTraits
from langgraph_client.errors import InterruptError
from tests.simulation.network import KINDS, LONG_AFTER, Fault, Network, Refusal
from tests.simulation.routes import Routes
from tests.simulation.server import Server, Traits
from tests.simulation.world import Host, World

RETRY = RetryPolicy(max_attempts=4, initial_delay=0.25, max_delay=1)
_FAULTS = [
    *((seen, None) for seen in ("cut", 403, 429, 502, 503, 504)),  # the server never gets it
    *((seen, 0) for seen in ("cut", "stall", 502, 504)),  # the server acts, and its reply is lost
    *[(None, 1), (None, 3), ("cut", 1), (502, 1), (504, 3)],  # it is held up
    *[("cut", LONG_AFTER), (504, 20), ("stall", 40)],  # it arrives long after it was given up
]


@dataclass(frozen=True)
class History:
    """Each action is `(steps of the world to let pass first, user, what, *how)`, so it can fall between any two."""

    seed: int
    transports: tuple
    traits: Traits
    actions: tuple

    @classmethod
    def of(cls, seed):
        rng = random.Random(seed)
        transports = rng.choice(["sse", "runs"]), rng.choice(["sse", "runs"])
        traits = Traits(
            kind=rng.choice(["strict", "strict", "strict", "lax", "bare"]),
            langgraph=rng.choice(["new", "older", "oldest"]),
            keeps_events_for=rng.choice([120, 120, 4]),
            may_list=rng.random() < 0.9,
            may_delete=rng.random() < 0.9,
        )
        actions = [(0, 0, *_start(rng))]
        for _ in range(rng.randint(1, 6)):
            steps, user = rng.choice([rng.randrange(12), rng.randrange(80)]), int(rng.random() < 0.3)
            actions += _race(rng, user) if rng.random() < 0.1 else [(steps, user, *_any(rng))]
        return cls(seed, transports, traits, tuple(actions))


def _start(rng, key=None):
    script = rng.choice(["chat", "slow", "ask", "twice", "tool", "fail"])
    strategy = rng.choice(["enqueue", "enqueue", "reject", "interrupt", "rollback"])
    return "start", script, strategy, rng.random() < 0.3, key or ("a" if rng.random() < 0.15 else None)


def _fault(rng, kind=None):
    return "fault", kind or rng.choice(["command", *KINDS]), rng.choice(_FAULTS)


def _any(rng):
    actions = {
        _start(rng): 5,
        ("answer",): 3,
        ("cancel", rng.random() < 0.3): 3,
        ("open",): 2,
        ("die",): 0.5,
        _fault(rng): 6,
        ("break_streams", rng.choice(["cut", "end", "stall"])): 3,
        ("lose_events", rng.choice(["log", "wire"]), rng.randrange(12), rng.choice([1, 3, 9, 20])): 3,
        ("go_down", rng.choice([0.5, 6])): 1,
        ("delayed_run", rng.random() < 0.5): 1,
        ("edit_state",): 0.3,
    }
    return rng.choices(list(actions), list(actions.values()))[0]


def _race(rng, user):
    """Both users want the same, or one wants it at the other's worst moment. Chance alone seldom brings that about."""
    other, soon = 1 - user, rng.choice([rng.randrange(4), rng.randrange(40), 100])
    trouble = [(0, user, *_fault(rng, rng.choice(["command", "claim"])))] * (rng.random() < 0.5)
    paused = [(0, user, "start", rng.choice(["ask", "twice"]), "enqueue", True, None), (100, other, "open")]
    keyed = _start(rng, "b")
    return rng.choice(
        [
            [*paused, *trouble, (30, user, "answer"), (soon, other, "answer")],
            [*paused, *trouble, (30, user, "answer"), (soon, other, "answer"), (100, user, "answer")],
            [*paused, (30, user, "answer"), (rng.randrange(24), user, "die"), (soon, other, "answer")],
            [*paused, (30, user, "answer"), (0, user, "lose_events", "log", 1, rng.randrange(1, 12))],
            [
                (30, user, *_start(rng)),
                (rng.randrange(40), user, "cancel", True),
                (rng.randrange(4), user, *_start(rng)),
            ],
            [(30, other, "open"), *trouble, (30, user, *keyed), (soon, other, *keyed)],
            [(30, user, *keyed), (rng.randrange(30), user, "die"), (soon, other, *keyed)],
        ]
    )


class Stream:
    """An open thread stream, and all that was asked of it."""

    def __init__(self, user):
        self.host = Host(user.world, user.network, RETRY)
        self.host.on_command = self._note_sending
        self.control = Control(self.host, user.options, user.traits)
        self.thread, self.opening, self.closing = self.control.thread, self.control.open(), None
        self.first_turn = self.thread.last_turn
        self.commands, self.cancels = [], []
        self.given_at = {}  # by command
        self.is_dead = False
        self._world = user.world

    @property
    def runs(self):
        runs, turn = [], self.first_turn
        while turn := turn.next:
            runs.append(turn.run)
        runs.append(self.thread.current)
        return list(dict.fromkeys(run for run in runs if run and not isinstance(run, list)))

    @property
    def is_settled(self):
        if self.host.is_closed:
            return True
        asked = [self.opening, *self.commands, *self.cancels]
        is_reading = any(run.is_followed for run in self.thread.followed)
        return all(each.is_done for each in asked) and not is_reading and self.control.claims.are_released

    def close(self):
        def release():
            self.host.close()
            self.thread.on("released")

        if not self.is_dead:
            self.closing = self.control.close()
            self._world.waiters[release] = lambda: self.closing.is_done

    def _note_sending(self, exchange, _):
        exchange.command = next(each for each in self.thread.commands if each.phase in ("in_flight", "recalled"))
        exchange.checked_at = self.host.listed_at.get(exchange.command.job, 0)


class User:
    """Each public method is an action of a history."""

    def __init__(self, world, routes, transport, tools_run):
        self.world, self.server, self.network = world, routes.server, Network(world, routes)
        tools = {"local": ClientTool(lambda run: tools_run.append(run), name="local")}
        self.options = StreamOptions(
            *("t", False, "graph", {}, None, transport, CHANNELS, 15, False, Limits(), tools, None, None)
        )
        self.traits = ServerTraits()
        self.streams = []

    @property
    def stream(self):
        return self.streams[-1]

    def open(self):
        if self.streams:
            self.stream.close()
        self.streams.append(Stream(self))

    def die(self):
        """Its process is killed, so it sends nothing more."""
        if self.streams:
            self.stream.is_dead = True
            self.stream.host.close()

    def start(self, script, strategy, discards, key):
        given = {"messages": [{"type": "human", "content": script}]}
        request = RunRequest(Settings(), given, strategy=strategy, key=key)
        self._submit(lambda control: control.submit(Command(request, discards, closes_tool_calls=True)))

    def answer(self):
        """The answer repeats the question that the user is looking at."""

        def submit(control):
            shown = [interrupt["value"] for interrupt in control.open_interrupts(control.thread.current)]
            return control.answer({None: shown and shown[0]}, RunRequest(Settings()), Settings())

        with suppress(InterruptError):
            self._submit(submit)

    def cancel(self, keep_partial):
        if not self._is_ready():
            return
        stream, harms = self.stream, self.server.harms
        earlier = list(stream.commands)
        job = stream.control.cancel(keep_partial=keep_partial)
        stream.cancels.append(job)

        def has_returned():
            if not job.is_done and any(each.attempts for each in stream.commands[len(earlier) :]):
                harms.append("the next turn began while a cancel could still write to the thread")
            return job.is_done

        def check():
            own = [each.started[0] for each in earlier if each.started and not each.is_duplicate]
            if not job.error and any(run.is_busy for run in own):
                harms.append("a cancel returned, and the run goes on")

        self.world.waiters[check] = has_returned

    def fault(self, kind, how):
        self.network.faults[kind].append(Fault(*how))

    def break_streams(self, how):
        self.network.break_streams(how)

    def lose_events(self, where, spared, lost):
        (self.server if where == "log" else self.network).losses.plan += [False] * spared + [True] * lost

    def go_down(self, seconds):
        self.network.down_until = self.world.now + seconds
        self.network.note_trouble(seconds)
        self.network.break_streams("cut")

    def delayed_run(self, is_cancelled):
        """A user who may not list runs cannot tell it from one that is about to begin, and waits for it."""
        if self.server.exists and (is_cancelled or self.server.traits.may_list):
            given = {"messages": [{"type": "human", "content": "chat"}]}
            run = self.server.create({"input": given, "multitask_strategy": "enqueue", "after_seconds": 100_000})
            if is_cancelled:
                self.server.cancel(run, "interrupt")

    def edit_state(self):
        with suppress(Refusal):
            self.server.require_thread()
            self.server.update_state([])

    def _submit(self, submit):
        if self._is_ready():
            self.stream.commands.append(command := submit(self.stream.control))
            self.stream.given_at[command] = self.world.date

    def _is_ready(self):
        if not self.streams or self.stream.opening.error or self.stream.is_dead:
            self.open()
        while not self.stream.opening.is_done and self.world.step():
            pass
        return self.stream.thread.phase == "open"


class Play:
    """A history, played. Both users offer the same client-side tool."""

    def __init__(self, history):
        random.seed(history.seed)  # the jitter of retries
        self.world, self.tools_run = World(random.Random(history.seed)), []
        self.server = Server(self.world, history.traits)
        self.routes = Routes(self.server)
        self.users = [User(self.world, self.routes, transport, self.tools_run) for transport in history.transports]
        for steps, user, what, *how in history.actions:
            quiet_from = self.world.now + 10
            while steps and self.world.now < quiet_from and self.world.step():
                steps -= 1
            getattr(self.users[user], what)(*how)
            self.world.notify()

    @property
    def streams(self):
        return [stream for user in self.users for stream in user.streams]

    @property
    def runs(self):
        return self.server.runs + self.server.erased

    def settle(self, seconds):
        """Says whether everything came to rest in that time, with no request or fault still on its way."""
        world = self.world
        deadline, streams = world.now + seconds, self.streams
        world.notify()
        while world.in_flight or self.server.is_busy or not all(stream.is_settled for stream in streams):
            if world.now > deadline or not world.step():
                return False
        return True

    def heal(self):
        """No new fault, and time for the errors of the earlier ones to reach their streams."""
        self.server.losses.plan.clear()
        for user in self.users:
            user.network.heal()
        until = max(user.network.troubled_until for user in self.users)
        while self.world.now < until and self.world.step():
            pass
