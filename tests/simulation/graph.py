"""The model server's one graph. A turn's text names its script: `chat`, `slow`, `ask`, `twice`, `tool` or `fail`."""

from dataclasses import dataclass, field

TOKENS = 7  # enough for some to take the short way


@dataclass(frozen=True)
class Checkpoint:
    """With what its one task has written so far: a question, or an error."""

    id: str = ""
    parent_id: str | None = None
    step: int = -2
    source: str = "loop"
    author: str | None = None
    messages: tuple = ()
    is_mid_turn: bool = False
    interrupt: dict | None = None
    error: str | None = None
    result: dict | None = None

    @property
    def values(self):
        return {"messages": list(self.messages)}

    def as_state(self):
        interrupts = [self.interrupt] if self.interrupt else []
        task = {"id": "t", "name": "work", "interrupts": interrupts, "error": self.error, "result": self.result}
        metadata = {"source": self.source, "step": self.step} | ({"run_id": self.author} if self.author else {})
        return {
            "values": self.values,
            "next": ["work"] if self.is_mid_turn else [],
            "tasks": [task] if self.is_mid_turn else [],
            "metadata": metadata if self.id else {},
            "checkpoint": {"checkpoint_id": self.id},
            "parent_checkpoint": self.parent_id and {"checkpoint_id": self.parent_id},
        }


@dataclass(eq=False)
class Run:
    """What the server knows of a run, and what only the checker does.

    Attributes:
        ending: As a client should see it.
        log: Its events, as `(milliseconds, method, data)`.
        before: The thread's checkpoints when it began.
        request: The exchange that created it, unless a cron job did.
        has_raced: Another run was created between its client's check and its arrival.
        met: The interrupt that was pending when it began.
        reply: The text that it stored.
        has_lost_events: Some reader has silently missed one.
    """

    id: str
    body: dict
    created_at: float
    due_at: float
    updated_at: float
    status: str = "pending"
    ending: str | None = None
    text: str = ""
    log: list = field(default_factory=list)
    joined: list = field(default_factory=list)
    before: tuple | None = None
    request: object = None
    has_raced: bool = False
    met: dict | None = None
    reply: str = ""
    has_lost_events: bool = False

    @property
    def answers(self):
        return (self.body.get("command") or {}).get("resume")

    @property
    def answered(self):
        """The interrupt that took its answer."""
        return self.met if self.met and self.met["id"] in (self.answers or ()) else None

    @property
    def on_protocol(self):
        return bool(self.body.get("config", {}).get("configurable", {}).get("__event_streaming_v2"))

    @property
    def is_late(self):
        return bool(self.request and self.request.is_late)


def play(run, server):
    """Yields the seconds that each step takes. By its end, `run.ending` is set."""
    script = "chat"
    if run.answers is None:
        script = _take_input(run, server)
    server.emit(run, "values", server.checkpoint.values)
    if run.answers and not run.answered:
        return _end(run, server)
    if run.answers and run.answered["value"].get("is_first_of_two"):
        yield 0.03
        return _ask_again(run, server)
    reply = {"type": "ai", "id": f"{run.id}-reply"}
    server.emit(run, "start", reply["id"])
    for index in range(TOKENS):
        yield 3 if script == "slow" else 0.03
        run.text += (token := "ha " if index else f"{run.id} ")  # a repeated token looks like a repeated event
        server.emit(run, "token", (reply["id"], token))
    if script == "fail":
        server.write(error="ValueError('boom')")
        run.ending = "failed"
        return None
    server.emit(run, "finish", (reply["id"], run.text))
    yield 0.01
    run.reply = run.text
    messages = [*server.checkpoint.messages, *_tool_result(run), {**reply, "content": run.text}]
    question = {"question": f"Pay for {run.id}?", "is_first_of_two": script == "twice"}
    if script == "tool":
        call = {"id": f"call-{run.id}", "name": "local", "args": {"run": run.id}}
        messages.append({"type": "ai", "id": f"{run.id}-call", "content": "", "tool_calls": [call]})
        question = {"type": "tool", "tool_call": call}
    interrupt = {"id": f"interrupt-{run.id}", "value": question} if script in ("ask", "twice", "tool") else None
    server.store(run, messages, is_mid_turn=bool(interrupt), interrupt=interrupt)
    server.emit(run, "values", server.checkpoint.values)
    return _end(run, server)


def _take_input(run, server):
    earlier = server.checkpoint.messages
    new = [{"id": f"{run.id}-{index}", **message} for index, message in enumerate(run.body["input"]["messages"])]
    by_id = {message["id"]: message for message in (*earlier, *new)}
    server.store(run, earlier, source="input", is_mid_turn=True)
    server.store(run, by_id.values(), is_mid_turn=True)
    return new[-1]["content"]


def _tool_result(run):
    call = run.answered and run.answered["value"].get("tool_call")
    return [{"type": "tool", "id": f"{run.id}-result", "tool_call_id": call["id"], "content": ""}] if call else []


def _ask_again(run, server):
    """In the same step, so with no new checkpoint. Older LangGraph reuses the id, and the oldest adds a result."""
    release = server.traits.langgraph
    interrupt_id = f"interrupt-{run.id}" if release == "new" else run.answered["id"]
    interrupt = {"id": interrupt_id, "value": {"question": f"Really, after {run.id}?"}}
    server.write(interrupt=interrupt, result={} if release == "oldest" else None)
    return _end(run, server)


def _end(run, server):
    state = server.checkpoint
    if state.interrupt:
        server.emit(run, "interrupt", (state.interrupt, state.values))
    run.ending = "interrupted" if state.is_mid_turn else "completed"
