"""The model server's one graph. A turn's text names its script: `chat`, `slow`, `ask`, `tool` or `fail`."""

from dataclasses import dataclass, field, replace

TOKENS = 7  # enough for some to take the short way


@dataclass(frozen=True)
class Checkpoint:
    messages: tuple = ()
    interrupt: dict | None = None
    error: str | None = None
    is_mid_turn: bool = False
    author: str | None = None

    @property
    def values(self):
        return {"messages": list(self.messages)}

    def as_state(self):
        task = {
            "id": "t",
            "name": "work",
            "interrupts": [self.interrupt] if self.interrupt else [],
            "error": self.error,
        }
        return {
            "values": self.values,
            "next": ["work"] if self.is_mid_turn else [],
            "tasks": [task] if self.is_mid_turn else [],
            "metadata": {"run_id": self.author} if self.author else {},
        }


@dataclass(eq=False)
class Run:
    id: str
    client: str
    body: dict
    on_protocol: bool
    created_at: float
    due_at: float
    updated_at: float
    status: str = "pending"
    ending: str | None = None  # as a client should see it
    text: str = ""
    log: list = field(default_factory=list)  # (milliseconds, method, data)
    before: Checkpoint | None = None  # once it has begun
    # What happens between a client's look and its command is beyond any promise.
    has_raced: bool = False
    met_an_edit: bool = False
    joined: list = field(default_factory=list)

    @property
    def answers(self):
        return (self.body.get("command") or {}).get("resume")


def play(run, server):
    """Yields the seconds that each step takes. By its end, `run.ending` is set."""
    state, script = server.checkpoint, "chat"
    if run.answers is None:
        new = [{"id": f"{run.id}-{index}", **message} for index, message in enumerate(run.body["input"]["messages"])]
        state = server.checkpoint = Checkpoint((*state.messages, *new), is_mid_turn=True, author=run.id)
        script = new[-1]["content"]
        server.note_history(run, state.messages)
    server.emit(run, "values", state.values)
    if run.answers is not None:
        if not (state.interrupt and state.interrupt["id"] in run.answers):
            return _end(run, server, state)
        call = state.interrupt["value"].get("tool_call")
        result = [{"type": "tool", "id": f"{run.id}-result", "tool_call_id": call["id"], "content": ""}] if call else []
        state = replace(state, messages=(*state.messages, *result))
    reply = {"type": "ai", "id": f"{run.id}-reply"}
    server.emit(run, "start", reply["id"])
    for index in range(TOKENS):
        yield 3 if script == "slow" else 0.03
        run.text += (token := "ha " if index else f"{run.id} ")  # a repeated token looks like a repeated event
        server.emit(run, "token", (reply["id"], token))
    if script == "fail":
        server.checkpoint, run.ending = replace(state, error="ValueError('boom')"), "failed"
        return None
    server.emit(run, "finish", (reply["id"], run.text))
    yield 0.01
    messages, question = [*state.messages, {**reply, "content": run.text}], {"question": "Pay?"}
    if script == "tool":
        call = {"id": f"call-{run.id}", "name": "local", "args": {"run": run.id}}
        messages.append({"type": "ai", "id": f"{run.id}-call", "content": "", "tool_calls": [call]})
        question = {"type": "tool", "tool_call": call}
    interrupt = {"id": f"interrupt-{run.id}", "value": question} if script in ("ask", "tool") else None
    server.checkpoint = Checkpoint(tuple(messages), interrupt, is_mid_turn=bool(interrupt), author=run.id)
    server.emit(run, "values", server.checkpoint.values)
    return _end(run, server, server.checkpoint)


def _end(run, server, state):
    if state.interrupt:
        server.emit(run, "interrupt", (state.interrupt, state.values))
    run.ending = "interrupted" if state.is_mid_turn else "completed"
