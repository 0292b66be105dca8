"""A model of one thread on a LangGraph server, with the traps of the real one."""

from dataclasses import replace
from datetime import UTC, datetime

from tests.simulation import wires
from tests.simulation.graph import Checkpoint, Run, play
from tests.simulation.network import Refusal

_STATUS = {"completed": "success", "interrupted": "success", "failed": "error", "cancelled": "interrupted"}


class Server:
    """`harms` collects what no client should have brought about."""

    def __init__(self, world, *, keeps_events_for, may_list):
        self.runs, self.erased, self.harms = [], [], []
        self.checkpoint, self.exists = Checkpoint(), False
        self._world, self._ttl, self.may_list = world, keeps_events_for, may_list
        self._listeners, self._running = [], None
        self._looked_at = {}  # by client: when it last learnt which runs there are
        self._checked_at = {}  # the same, as of its latest command
        self._edited_at = -1

    @property
    def is_busy(self):
        return any(run.due_at == run.created_at for run in self._unfinished())

    def note_command(self, client):
        self._checked_at[client] = self._looked_at.get(client, 0)

    def require_thread(self):
        if not self.exists:
            raise Refusal(404, "Thread not found")

    def rest(self, call, client):
        if call.path == "/info":
            return {}
        _, _, *path = call.path.strip("/").split("/") if call.path != "/threads" else ("", "", "create")
        self.exists |= path == ["create"]
        self.require_thread()
        match call.method, path:
            case "GET", ["runs"]:
                return self._list(call.params, client)
            case "GET", ["runs", run_id]:
                return self._record(self._find(run_id))
            case "POST", ["runs", run_id, "cancel"]:
                return self.cancel(self._find(run_id), call.params["action"])
            case "GET", ["state"]:
                return self.checkpoint.as_state()
            case "POST", ["state"]:
                return self.update_state(call.json["values"]["messages"])
            case "POST", ["history"]:  # only the search for the checkpoint of a run's input
                wanted = call.json.get("metadata", {}).get("run_id")
                began = any(run.id == wanted and run.before and run.answers is None for run in self.runs)
                return [{"metadata": {"run_id": wanted}}] if began else []
            case "POST", ["create"]:
                return {}
            case _, []:
                self._looked_at[client] = self._looked_at.get(client, 0) if self.may_list else self._world.date
                interrupts = {"t": [self.checkpoint.interrupt]} if self.checkpoint.interrupt else {}
                return {"status": "busy" if self._unfinished() else "idle", "interrupts": interrupts}
        raise AssertionError(f"the model has no route for {call}")

    def command(self, command, client):
        params, interrupt = command["params"], self.checkpoint.interrupt
        body = {"metadata": params["metadata"], "multitask_strategy": params.get("multitaskStrategy", "enqueue")}
        if command["method"] == "input.respond":
            if not self._unfinished() and params["interrupt_id"] != (interrupt or {}).get("id"):
                return {"type": "error", "error": "no_such_interrupt", "message": "Unknown interrupt"}
            body["command"] = {"resume": {params["interrupt_id"]: params["response"]}}
        elif interrupt:
            body["command"] = {"resume": {interrupt["id"]: params["input"]}}
        else:
            body["input"] = params["input"]
        try:
            run = self.create(body, client, on_protocol=True)
        except Refusal as refused:
            return {"type": "error", "error": "unknown_error", "message": "{}: {}".format(*refused.args)}
        if command["method"] == "run.start" and interrupt and not run.has_raced:
            self.harms.append(f"the input of {run.id} was taken as an answer")
        return {"type": "success", "result": {"run_id": run.id} if command["method"] == "run.start" else {}}

    def run_for(self, call, client):
        return self.create(call.json, client) if call.method == "POST" else self._find(call.path.split("/")[-2])

    def create(self, body, client, *, on_protocol=False, after_seconds=0):
        strategy, now = body["multitask_strategy"], self._world.date
        if strategy == "reject" and self._unfinished():
            raise Refusal(409, "Thread is already running a task.")
        for other in self._unfinished() if strategy in ("interrupt", "rollback") else ():
            self.cancel(other, strategy)
        run = Run(f"r{len(self.runs) + len(self.erased)}", client, body, on_protocol, now, now + after_seconds, now)
        others = (other for other in self.runs + self.erased if other.client != client)
        run.has_raced = any(other.created_at >= self._checked_at.get(client, 0) for other in others)
        run.met_an_edit = self._edited_at >= self._checked_at.get(client, 0) - 0.1  # the state is read beside the list
        self.runs.append(run)
        self.exists = True
        self._world.later(after_seconds + self._world.rng.choice((0.01, 0.1, 0.5)), self._pick_up)
        return run

    def cancel(self, run, action):
        if run.ending:
            raise Refusal(404, "No matching runs to cancel.")
        run.ending = "cancelled"
        if action == "rollback":
            self.runs.remove(run)
            self.erased.append(run)
            self.checkpoint = run.before or self.checkpoint
        self._finish(run)

    def update_state(self, messages):
        if self._unfinished():
            raise Refusal(409, "Thread is busy.")
        old, self._edited_at = self.checkpoint, self._world.date
        kept = [message for message in old.messages if message["id"] not in {new["id"] for new in messages}]
        self.checkpoint = replace(old, messages=(*kept, *messages), interrupt=None, error=None, author=None)

    def note_history(self, run, messages):
        """A provider would refuse a new message that follows a tool call with no result."""
        results = {message.get("tool_call_id") for message in messages}
        last = next((message for message in reversed(messages[:-1]) if message.get("type") != "tool"), {})
        if any(call["id"] not in results for call in last.get("tool_calls", ())) and not run.has_raced:
            self.harms.append(f"{run.id} follows a tool call that has no result")

    def listen(self, exchange, channels):
        for run in self.runs:
            if kept := self._kept(run):
                events = [event for entry in kept if entry[1] != "metadata" for event in wires.on_thread(run, entry)]
                exchange.push([wires.lifecycle(run, kept[0][0], "running"), *events, *self._last_event(run)])
        self._listeners.append(exchange)

    def join(self, exchange, run, after):
        since = int((after or "0").partition("-")[0] or 0)
        exchange.push(
            [frame for entry in self._kept(run) if entry[0] > since for frame in wires.on_own_stream(run, entry)]
        )
        exchange.end() if run.ending else run.joined.append(exchange)

    def emit(self, run, method, data):
        run.log.append(entry := (int(self._world.date * 1000), method, data))
        if listening := [exchange for exchange in run.joined if exchange.is_heard]:
            frames = list(wires.on_own_stream(run, entry))
            for exchange in listening:
                exchange.push(frames)
        self._tell(
            lambda: [wires.lifecycle(run, entry[0], "running")] if method == "metadata" else wires.on_thread(run, entry)
        )

    def _tell(self, events):
        self._listeners = [exchange for exchange in self._listeners if exchange.is_heard]
        batch = list(events()) if self._listeners else []
        for exchange in self._listeners if batch else ():
            exchange.push(batch)

    def _kept(self, run):
        """The newest event pushes out those that are too much older, and a long silence all of them."""
        newest = max((other.log[-1][0] for other in self.runs if other.log), default=0)
        is_silent = self._world.date * 1000 - newest > 1000 * self._ttl
        return [] if is_silent else [entry for entry in run.log if newest - entry[0] <= 1000 * self._ttl]

    def _last_event(self, run):
        if not (run.ending and run.log) or run.log[-1][1] == "interrupt" or run in self.erased:
            return []
        return [wires.lifecycle(run, run.log[-1][0], {"cancelled": "interrupted"}.get(run.ending, run.ending))]

    def _unfinished(self):
        return [run for run in self.runs if not run.ending]

    def _pick_up(self):
        run = next((run for run in self._unfinished() if run.due_at <= self._world.date), None)
        if run and not self._running:
            self._running, run.before, run.status, run.updated_at = run, self.checkpoint, "running", self._world.date
            self.emit(run, "metadata", {"run_id": run.id, "attempt": 1})
            self._work(run, play(run, self))

    def _work(self, run, steps):
        if run is self._running:
            seconds = next(steps, None)
            self._finish(run) if seconds is None else self._world.later(seconds, self._work, run, steps)

    def _finish(self, run):
        run.status, run.updated_at = _STATUS[run.ending], self._world.date
        self._tell(lambda: self._last_event(run))
        for exchange in run.joined:
            exchange.end()
        self._running = None if run is self._running else self._running
        self._world.later(0.1, self._pick_up)

    def _find(self, run_id):
        for run in self.runs:
            if run.id == run_id:
                return run
        raise Refusal(404, "Run not found")

    def _list(self, query, client):
        if not self.may_list:
            raise Refusal(403, "Forbidden")
        self._looked_at[client] = self._world.date
        page = sorted(self.runs, key=lambda run: run.due_at)[::-1][query.get("offset", 0) :][: query["limit"]]
        return [self._record(run, is_whole="select" not in query) for run in page]

    def _record(self, run, is_whole=True):
        record = {
            "run_id": run.id,
            "status": run.status,
            "created_at": datetime.fromtimestamp(run.due_at, UTC).isoformat(),
            "updated_at": datetime.fromtimestamp(run.updated_at, UTC).isoformat(),
            "metadata": run.body.get("metadata", {}),
            "multitask_strategy": run.body["multitask_strategy"],
        }
        if is_whole:
            config = {"configurable": {"__event_streaming_v2": run.on_protocol}}
            record["kwargs"] = {"input": run.body.get("input"), "command": run.body.get("command"), "config": config}
        return record
