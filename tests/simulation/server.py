"""A model of one thread on a LangGraph server, with the traps of the real ones."""

from dataclasses import dataclass, replace

from langgraph_client._core.times import checkpoint_id_at
from tests.simulation import wires
from tests.simulation.graph import Checkpoint, Run, play
from tests.simulation.network import Losses, Refusal

_STATUS = {"completed": "success", "interrupted": "success", "failed": "error", "cancelled": "interrupted"}


@dataclass(frozen=True)
class Traits:
    """How servers, and a user's rights on them, differ.

    Attributes:
        kind: `"strict"` obeys `multitask_strategy`. `"lax"` queues what it should reject, and nothing shows that.
            `"bare"` queues every run, keeps no run options, and has no thread protocol.
        langgraph: `"new"`, `"older"` or `"oldest"`. They differ in how a node asks its second question.
    """

    kind: str = "strict"
    langgraph: str = "new"
    keeps_events_for: float = 120
    may_list: bool = True
    may_delete: bool = True


class Server:
    """`harms` collects what no client should have brought about. `losses` is of events that are never even logged."""

    def __init__(self, world, traits):
        self.traits = traits
        self.runs, self.erased, self.harms = [], [], []
        self.checkpoints, self.metadata, self.exists = (), {}, False
        self.edited_at = -1
        self.losses = Losses()
        self._world = world
        self._listeners, self._running = [], None
        self._ids_made = 0

    @property
    def checkpoint(self):
        return self.checkpoints[-1] if self.checkpoints else Checkpoint()

    @property
    def unfinished(self):
        return [run for run in self.runs if not run.ending]

    @property
    def is_busy(self):
        return any(run.request for run in self.unfinished)

    def require_thread(self):
        if not self.exists:
            raise Refusal(404, "Thread not found")

    def store(self, run, messages, **fields):
        parent = self.checkpoint
        self._ids_made += 1
        new_id = f"{checkpoint_id_at(self._world.date)[:-6]}{self._ids_made:06x}"
        stored = Checkpoint(new_id, parent.id or None, parent.step + 1, author=run and run.id, messages=tuple(messages))
        self.checkpoints = (*self.checkpoints, replace(stored, **fields))

    def write(self, **fields):
        self.checkpoints = (*self.checkpoints[:-1], replace(self.checkpoint, **fields))

    def create(self, body, request=None):
        strategy, now = body["multitask_strategy"], self._world.date
        if strategy == "reject" and self.unfinished and self.traits.kind == "strict":
            raise Refusal(409, "Thread is already running a task.")
        if strategy in ("interrupt", "rollback") and self.traits.kind != "bare":
            for other in self.unfinished:
                self.cancel(other, strategy)
        delay = body.get("after_seconds", 0)
        run = Run(f"r{len(self.runs) + len(self.erased)}", body, now, now + delay, now, request=request)
        run.has_raced = bool(request) and any(
            other.created_at >= request.checked_at for other in self.runs + self.erased
        )
        self.runs.append(run)
        self.exists = True
        if request:  # a cron job's run stays delayed
            self._world.later(delay + self._world.rng.choice((0.01, 0.1, 0.5)), self._pick_up)
        return run

    def cancel(self, run, action):
        if run.ending:
            raise Refusal(404, "No matching runs to cancel.")
        run.ending = "cancelled"
        if action == "rollback":
            self.runs.remove(run)
            self.erased.append(run)
            self.checkpoints = self.checkpoints if run.before is None else run.before
        self._finish(run)

    def update_state(self, messages):
        if self.unfinished:
            raise Refusal(409, "Thread is busy.")
        old, self.edited_at = self.checkpoint, self._world.date
        kept = [message for message in old.messages if message["id"] not in {new["id"] for new in messages}]
        self.store(None, (*kept, *messages), source="update", is_mid_turn=old.is_mid_turn)

    def find(self, run_id):
        for run in self.runs:
            if run.id == run_id:
                return run
        raise Refusal(404, "Run not found")

    def listen(self, exchange):
        if self.traits.kind == "bare":
            raise Refusal(404, "Not Found")
        exchange.open(None)
        for run in self.runs:
            if kept := self._kept(run):
                events = [event for entry in kept if entry[1] != "metadata" for event in wires.on_thread(run, entry)]
                exchange.push(run, [wires.lifecycle(run, kept[0][0], "running"), *events, *self._last_event(run)])
        self._listeners.append(exchange)

    def join(self, exchange, run, after):
        since = int((after or "0").partition("-")[0] or 0)
        kept = [entry for entry in self._kept(run) if entry[0] > since]
        exchange.push(run, [frame for entry in kept for frame in wires.on_own_stream(run, entry)])
        exchange.end() if run.ending else run.joined.append(exchange)

    def emit(self, run, method, data):
        if not self.losses.spare(run, [method]):
            return
        run.log.append(entry := (int(self._world.date * 1000), method, data))
        if listening := [exchange for exchange in run.joined if exchange.is_heard]:
            frames = list(wires.on_own_stream(run, entry))
            for exchange in listening:
                exchange.push(run, frames)
        if method == "metadata":
            self._tell(run, lambda: [wires.lifecycle(run, entry[0], "running")])
        else:
            self._tell(run, lambda: wires.on_thread(run, entry))

    def _tell(self, run, events):
        self._listeners = [exchange for exchange in self._listeners if exchange.is_heard]
        batch = list(events()) if self._listeners else []
        for exchange in self._listeners if batch else ():
            exchange.push(run, batch)

    def _kept(self, run):
        """The newest event pushes out those that are too much older, and a long silence all of them."""
        newest = max((other.log[-1][0] for other in self.runs if other.log), default=0)
        ttl = 1000 * self.traits.keeps_events_for
        is_silent = self._world.date * 1000 - newest > ttl
        return [] if is_silent else [entry for entry in run.log if newest - entry[0] <= ttl]

    def _last_event(self, run):
        if not (run.ending and run.log) or run.log[-1][1] == "interrupt" or run in self.erased:
            return []
        return [wires.lifecycle(run, run.log[-1][0], {"cancelled": "interrupted"}.get(run.ending, run.ending))]

    def _pick_up(self):
        run = next((run for run in self.unfinished if run.due_at <= self._world.date), None)
        if run and not self._running:
            self._running, run.status, run.updated_at = run, "running", self._world.date
            run.before, run.met = self.checkpoints, self.checkpoint.interrupt
            self.emit(run, "metadata", {"run_id": run.id, "attempt": 1})
            self._work(run, play(run, self))

    def _work(self, run, steps):
        if run is self._running:
            seconds = next(steps, None)
            self._finish(run) if seconds is None else self._world.later(seconds, self._work, run, steps)

    def _finish(self, run):
        run.status, run.updated_at = _STATUS[run.ending], self._world.date
        self._tell(run, lambda: self._last_event(run))
        for exchange in run.joined:
            exchange.end()
        self._running = None if run is self._running else self._running
        self._world.later(0.1, self._pick_up)
