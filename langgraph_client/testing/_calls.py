"""A scripted message of tool calls, and their review as `HumanInTheLoopMiddleware` holds it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ._graph import Context, Node, new_id
from ._messages import Json
from ._model import call_pieces, stream_message
from ._tools import Tool, tool_message, tool_node

DECISIONS = ("approve", "edit", "reject", "respond")
_REVIEWER = "HumanInTheLoopMiddleware.after_model"


@dataclass(frozen=True)
class Call:
    name: str
    args: Json
    tool: Tool
    allowed: Sequence[str] = ()  # with none, it needs no approval


@dataclass(frozen=True)
class Calls:
    """The work of a model's node that makes these calls."""

    calls: tuple[Call, ...]
    usage: Json | None = None
    model: str | None = None

    async def __call__(self, context: Context) -> Json:
        script = [
            piece
            for index, call in enumerate(self.calls)
            for piece in call_pieces(f"call-{new_id()[:8]}", call.name, call.args, index)
        ]
        update = await stream_message(context, script, usage=self.usage, model=self.model)
        [message] = update["messages"]
        made = list(zip(self.calls, message["tool_calls"], strict=True))
        if any(call.allowed for call in self.calls):
            context.then(((_review(message, made),),))
        else:
            context.then((tuple(tool_node(sent, call.tool) for call, sent in made),))
        return update


def _review(message: Json, made: list[tuple[Call, Json]]) -> Node:
    gated = [(call, sent) for call, sent in made if call.allowed]
    request = {
        "action_requests": [
            {
                "name": call.name,
                "args": call.args,
                "description": f"Tool execution requires approval\n\nTool: {call.name}\nArgs: {call.args}",
            }
            for call, _ in gated
        ],
        "review_configs": [{"action_name": call.name, "allowed_decisions": list(call.allowed)} for call, _ in gated],
    }

    async def work(context: Context) -> Json:
        decisions = context.ask(request)["decisions"]
        if len(decisions) != len(gated):
            raise ValueError(f"Got {len(decisions)} decisions for {len(gated)} tool calls.")
        remaining, to_run, answered = iter(decisions), [], []
        for call, sent in made:
            decision: Json = next(remaining) if call.allowed else {"type": "approve"}
            if call.allowed and decision["type"] not in call.allowed:
                raise ValueError(f"The decision {decision['type']!r} is not allowed for the tool {call.name!r}.")
            if decision["type"] in ("reject", "respond"):
                answered.append(_in_place_of_result(sent, decision))
            else:
                edit = decision["edited_action"] if decision["type"] == "edit" else None
                to_run.append(tool_node(sent, call.tool, edit and {"name": edit["name"], "args": edit["args"]}))
        context.then((tuple(to_run),) if to_run else ())
        return {"messages": [message, *answered]}

    return Node(_REVIEWER, work)


def _in_place_of_result(call: Json, decision: Json) -> Json:
    marks = {"lc_source": "hitl_interrupt_decision", "lc_data": {"decision": decision["type"]}}
    if decision["type"] == "respond":
        return tool_message(call, decision["message"], additional_kwargs=marks)
    reason = f": {decision['message']}" if decision.get("message") else "."
    return tool_message(
        call, f"The user rejected this call of {call['name']}{reason}", "error", additional_kwargs=marks
    )
