"""What lies between one stream and the model server, and the faults that it has."""

from email.utils import formatdate
from functools import cache
from typing import NamedTuple

import httpx

from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.thread.effects import Call, Listen, Stream
from langgraph_client.errors import APIConnectionError, APITimeoutError

REQUEST = httpx.Request("GET", "http://model")
TIMEOUT, HEARTBEAT = 15, 5
LONG_AFTER = 8  # seconds. No client looks for a lost request for this long.
KINDS = ("command", "cancel", "claim", "read", "stream")


class Fault(NamedTuple):
    """What the client sees (`"cut"`, `"stall"`, a status, or the true reply), and when the server gets the request."""

    seen: object = None
    arrives_after: float | None = 0


class Refusal(Exception):
    """The server's answer, with its status and its reason."""


class Losses:
    """Which of the next events vanish without a sign."""

    def __init__(self):
        self.plan = []

    def spare(self, run, events):
        if not self.plan:
            return events
        spared = [event for event in events if not (self.plan and self.plan.pop(0))]
        run.has_lost_events |= len(spared) < len(events)
        return spared


@cache  # building one costs more than a whole run
def _refusal(status, reason):
    return refusal(status, reason, REQUEST)


def _broken(*, never_sent=False):
    error = APIConnectionError(request=REQUEST)
    error.__cause__ = httpx.ConnectError("refused") if never_sent else None
    return error


def call_of(effect):
    return effect.call if type(effect) is Stream else effect if type(effect) is Call else None


def kind_of(effect):
    call = call_of(effect)
    if call and call.method == "POST" and call.path.endswith(("/runs", "/runs/stream")):
        return "command"
    if type(effect) is not Call:
        return "stream"
    if call.path.endswith("/cancel"):
        return "cancel"
    return "read" if call.path.startswith(("/info", "/threads/t")) else "claim"


class Network:
    """One user's. `faults` has, for each kind of request, what is to happen to the next ones.

    Attributes:
        exchanges: Those under way, in order.
        refused: The kinds of request that have met a 403.
        troubled_until: When the faults so far have had their whole effect.
    """

    def __init__(self, world, routes):
        self.world, self.routes = world, routes
        self.faults = {kind: [] for kind in KINDS}
        self.losses = Losses()
        self.down_until = self.troubled_until = 0.0
        self.exchanges = {}
        self.refused = set()
        self.count = 0

    def perform(self, exchange):
        self.count += 1
        faults = self.faults[exchange.kind]
        fault = Fault("down", None) if self.world.now < self.down_until else faults.pop(0) if faults else Fault()
        if fault.seen == 403:
            self.refused.add(exchange.kind)
        exchange.send(fault)

    def note_trouble(self, seconds):
        self.troubled_until = max(self.troubled_until, self.world.now + seconds)

    def break_streams(self, how):
        for exchange in [exchange for exchange in self.exchanges if exchange.is_streaming]:
            exchange.break_off(how)

    def heal(self):
        self.down_until = 0.0
        self.losses.plan.clear()
        for faults in self.faults.values():
            faults.clear()


class Exchange:
    """One request, and its reply or its stream. Whatever reaches the client does so in order.

    Attributes:
        is_late: It reached the server long after it was given up, or after its stream was gone.
        was_given_up: Its client saw it fail before it reached the server.
        checked_at: For a command, when its sender last asked which runs there are.
    """

    def __init__(self, host, effect, finish, call_back):
        self.host, self.kind = host, kind_of(effect)
        self.is_streaming = self.is_late = self.was_given_up = self._is_muted = False
        self.checked_at = 0
        self._network, self._world, self._effect = host.network, host.network.world, effect
        self._finish, self._call_back = finish, call_back
        self._latency = self._world.rng.choice((0.001, 0.01, 0.04))
        self._stop_beating = lambda: None
        self._network.exchanges[self] = None

    @property
    def is_heard(self):
        return self in self._network.exchanges and not self._is_muted

    def send(self, fault):
        if fault != Fault():
            self._network.note_trouble(max(fault.arrives_after or 0, TIMEOUT * (fault.seen == "stall")) + 0.1)
        if fault.arrives_after != 0:
            self._show(fault.seen)
        if fault.arrives_after is not None:
            self._world.in_flight += 1
            self._world.later(self._latency + fault.arrives_after, self._arrive, fault)

    def open(self, headers):
        if self.is_heard:
            self.is_streaming = True
            if headers:
                self._to_client(self._call_back, self._effect.on_open, headers)
                self._stop_beating = self._world.later(HEARTBEAT, self._beat)
            else:
                self._beat()

    def push(self, run, batch):
        if self.is_heard and ((spared := self._network.losses.spare(run, batch)) or not batch):
            self._to_client(self._call_back, self._effect.deliver, spared)

    def end(self, result=None):
        if self.is_heard:
            self._is_muted = True
            self._to_client(self._conclude, result, None)

    def break_off(self, how):
        if how == "end":
            self.end()
        elif how == "cut":
            self._fail(_broken())
        else:
            self._is_muted = True
            if type(self._effect) is not Listen:  # the control plane times the silence of those
                self._world.later(TIMEOUT, self._if_open, self._conclude, None, APITimeoutError(REQUEST))

    def hang_up(self):
        self._network.exchanges.pop(self, None)
        self._stop_beating()

    def _show(self, seen):
        if seen in ("cut", "stall"):
            self.break_off(seen)
        elif seen == "down":
            self._fail(_broken(never_sent=True))
        elif seen:
            self._fail(_refusal(seen, "Refused").with_traceback(None))

    def _arrive(self, fault):
        effect, routes = self._effect, self._network.routes
        self._world.in_flight -= 1
        self.is_late = fault.arrives_after >= LONG_AFTER or self.host.is_closed
        self.was_given_up = self._is_muted
        self._show(fault.seen)
        try:
            if type(effect) is Call:
                reply = routes.answer(effect, self)
                if effect.on_accepted and self.is_heard:
                    self._to_client(self._call_back, effect.on_accepted)
                self.end(reply)
            elif type(effect) is Listen:
                routes.server.require_thread()
                routes.server.listen(self)
            else:
                run = routes.run_for(effect.call, self)
                self.open({"content-location": f"/threads/t/runs/{run.id}", "date": formatdate(self._world.date)})
                routes.server.join(self, run, (effect.call.headers or {}).get("last-event-id"))
        except Refusal as refused:
            self._fail(_refusal(*refused.args).with_traceback(None))

    def _beat(self):
        if self.is_heard:
            self._to_client(self._call_back, self._effect.deliver, [])
            self._stop_beating = self._world.later(HEARTBEAT, self._beat)

    def _fail(self, error):
        if not self._is_muted:
            self._is_muted = True
            self._to_client(self._conclude, None, error)

    def _conclude(self, result, failure):
        self.hang_up()
        self._finish(result, failure)

    def _to_client(self, action, *arguments):
        self._world.later(self._latency, self._if_open, action, *arguments)

    def _if_open(self, action, *arguments):
        if self in self._network.exchanges:
            action(*arguments)
