"""What lies between one client and the model server, and the faults that it has."""

from email.utils import formatdate
from functools import cache

import httpx

from langgraph_client._core.rest.responses import refusal
from langgraph_client._core.thread.effects import Call, Listen, Send, Stream
from langgraph_client.errors import APIConnectionError, APITimeoutError

REQUEST = httpx.Request("GET", "http://model")
TIMEOUT, HEARTBEAT = 15, 5


class Refusal(Exception):
    """The server's answer, with its status and its reason."""


@cache  # building one costs more than a whole run
def _refusal(status, reason):
    return refusal(status, reason, REQUEST)


def _broken(*, never_sent=False):
    error = APIConnectionError(request=REQUEST)
    error.__cause__ = httpx.ConnectError("refused") if never_sent else None
    return error


def kind_of(effect):
    if type(effect) is Send or (type(effect) is Stream and effect.call.method == "POST"):
        return "command"
    if type(effect) is Call:
        return "cancel" if effect.path.endswith("/cancel") else "read"
    return "stream"


class Network:
    """`faults` has, for each kind of request, what is to happen to the next ones."""

    def __init__(self, world, server, name):
        self.world, self.server, self.name = world, server, name
        self.faults = {kind: [] for kind in ("command", "cancel", "read", "stream")}
        self.down_until = 0.0
        self.exchanges = {}  # those under way, in order
        self.count = 0

    def perform(self, effect, finish, call_back):
        """Gives a function that hangs up."""
        self.count += 1
        if kind_of(effect) == "command":
            self.server.note_command(self.name)
        exchange, faults = Exchange(self, effect, finish, call_back), self.faults[kind_of(effect)]
        exchange.send("down" if self.world.now < self.down_until else faults.pop(0) if faults else None)
        return exchange.hang_up

    def break_streams(self, how):
        for exchange in [exchange for exchange in self.exchanges if exchange.is_streaming]:
            exchange.break_off(how)

    def heal(self):
        self.down_until = 0.0
        for faults in self.faults.values():
            faults.clear()


class Exchange:
    """One request, and its reply or its stream. Whatever reaches the client does so in order."""

    def __init__(self, network, effect, finish, call_back):
        self.is_streaming = self._is_muted = False
        self._network, self._world, self._effect = network, network.world, effect
        self._finish, self._call_back = finish, call_back
        self._latency = self._world.rng.choice((0.001, 0.01, 0.04))
        self._stop_beating = lambda: None
        network.exchanges[self] = None

    @property
    def is_heard(self):
        return self in self._network.exchanges and not self._is_muted

    def send(self, fault):
        if fault in ("down", "drop_request", "deliver_late"):
            self._fail(_broken(never_sent=fault == "down"))
        elif fault in (403, 429, 503):
            self._fail(_refusal(fault, "Refused").with_traceback(None))
        if fault in (None, "drop_reply", "stall_reply", "deliver_late"):
            self._world.later(self._latency + (fault == "deliver_late"), self._arrive, fault)

    def push(self, batch):
        if self.is_heard:
            self._to_client(self._call_back, self._effect.deliver, batch)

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

    def _arrive(self, fault):
        effect, server, name = self._effect, self._network.server, self._network.name
        if fault in ("drop_reply", "stall_reply"):
            self.break_off("cut" if fault == "drop_reply" else "stall")
        try:
            if type(effect) is Send:
                self.end(server.command(effect.command, name))
            elif type(effect) is Call:
                reply = server.rest(effect, name)
                if effect.on_accepted and self.is_heard:
                    self._to_client(self._call_back, effect.on_accepted)
                self.end(reply)
            elif type(effect) is Listen:
                server.require_thread()
                self._open(None)
                server.listen(self, effect.channels)
            else:
                run = server.run_for(effect.call, name)
                self._open({"content-location": f"/threads/t/runs/{run.id}", "date": formatdate(self._world.date)})
                server.join(self, run, (effect.call.headers or {}).get("last-event-id"))
        except Refusal as refused:
            self._fail(_refusal(*refused.args).with_traceback(None))

    def _open(self, headers):
        if self.is_heard:
            self.is_streaming = True
            if headers:
                self._to_client(self._call_back, self._effect.on_open, headers)
                self._stop_beating = self._world.later(HEARTBEAT, self._beat)
            else:
                self._beat()

    def _beat(self):
        if self.is_heard:
            self.push([])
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
