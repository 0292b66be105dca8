"""The messages that mend a conversation after a stop. A provider refuses a tool call that has no result."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langgraph_client._core.blocks import content_blocks, joined
from langgraph_client._core.codec import Json, as_dict, dicts_in, without_none
from langgraph_client._core.outcome import Outcome
from langgraph_client._core.states import kind_of

UNKNOWN_RESULT = "The call was stopped, and its result is unknown."
NOT_RUN_RESULT = "The call was not run."
_DROPPED = "(A new message came before the call of {} had a result.)"


def has_open_calls(values: Any, key: str) -> bool:
    return bool(_open_calls(_conversation(values, key))[1])


def with_results(given: Any, key: str, outcome: Outcome) -> Any:
    """`given`, the input of a new turn, with a result for each call that the stored conversation leaves open."""
    new = as_dict(given).get(key)
    state = as_dict(outcome.state)
    if not new:
        return given
    # A state shows the writes of the tasks that finished in its last step, but new input drops them.
    dropped = [message for task in dicts_in(state.get("tasks")) for message in _conversation(task.get("result"), key)]
    dropped_calls = {call["id"] for message in dropped for call in _calls_of(message)}
    finished = {message["tool_call_id"]: message for message in dropped if message.get("tool_call_id")}
    stored = [message for message in _conversation(state.get("values"), key) if not _is_aside(message, dropped)]
    asker, calls = _open_calls(stored, undone=finished.keys())
    messages = list(new) if isinstance(new, list) else [new]
    brought = {message.get("tool_call_id") for message in dicts_in(messages)}
    text = NOT_RUN_RESULT if _ran_no_tool(outcome, calls) else UNKNOWN_RESULT
    results = [
        finished.get(call["id"]) or _result(asker, call, text)
        for call in calls
        if call["id"] not in brought | dropped_calls
    ]
    resent = {message.get("id") for message in dicts_in(messages)}
    buried = _without_buried_calls(stored) if outcome.status == "failed" else []
    mended = [message for message in buried if message["id"] not in resent]
    if not (results or mended):
        return given
    # An input may bring the whole conversation again.
    ids = {call["id"] for call in calls}
    places = [i + 1 for i, message in enumerate(messages) if ids & {call["id"] for call in _calls_of(as_dict(message))}]
    place = max(places, default=0)
    return {**given, key: [*mended, *messages[:place], *results, *messages[place:]]}


def stopped_replies(texts: dict[str, str], values: Any, key: str) -> list[Json]:
    """Messages for those of `texts`, by message id, that the conversation lacks and can take."""
    stored = _conversation(values, key)
    if _open_calls(stored)[1]:
        return []
    known = {message.get("id") for message in stored}
    return [
        {"type": "ai", "id": message_id, "content": text, "response_metadata": {"stopped": True}}
        for message_id, text in texts.items()
        if text.strip() and message_id not in known
    ]


def _conversation(values: Any, key: str) -> list[Json]:
    messages = as_dict(values).get(key)
    return dicts_in(messages if isinstance(messages, list) else [messages])


def _open_calls(messages: list[Json], undone: Any = ()) -> tuple[Json, list[Json]]:
    """The last message that is no tool result, and its calls that have none."""
    answered = set()
    for message in reversed(messages):
        if kind_of(message) != "tool":
            return message, [call for call in _calls_of(message) if call["id"] not in answered or call["id"] in undone]
        answered.add(message.get("tool_call_id"))
    return {}, []


def _calls_of(message: Json) -> Iterator[Json]:
    calls = dicts_in(message.get("tool_calls")) + dicts_in(message.get("invalid_tool_calls"))
    return (call for call in calls if isinstance(call.get("id"), str))


def _without_buried_calls(messages: list[Json]) -> Iterator[Json]:
    """New forms of the replies that have a call with no result, and other messages after it.

    That happens when a message arrives just as someone else's run pauses. A result cannot be put into the middle of a
    conversation, so the call is taken out of its reply, which a message with the same id replaces.
    """
    open_ids: set[str] = set()
    asker: Json = {}
    for message in messages:
        if kind_of(message) == "tool":
            open_ids.discard(str(message.get("tool_call_id")))
            continue
        if open_ids and asker.get("id"):
            yield _without_calls(asker, open_ids)
        asker = message
        open_ids = {call["id"] for call in _calls_of(message)}


def _without_calls(asker: Json, call_ids: set[str]) -> Json:
    names = ", ".join(str(call.get("name")) for call in _calls_of(asker) if call["id"] in call_ids)
    text = joined(content_blocks(asker), "text")
    kept = [call for call in dicts_in(asker.get("tool_calls")) if call.get("id") not in call_ids]
    content = f"{text}\n\n{_DROPPED.format(names)}".strip()
    return without_none(type="ai", id=asker["id"], name=asker.get("name"), content=content, tool_calls=kept)


def _is_aside(message: Json, dropped: list[Json]) -> bool:
    """Whether a dropped write put it among a step's results, as a tool that returns a `Command` can."""
    if kind_of(message) == "tool" or any(_calls_of(message)):
        return False
    return any(
        other["id"] == message.get("id") if other.get("id") else other.get("content") == message.get("content")
        for other in dropped
    )


def _ran_no_tool(outcome: Outcome, calls: list[Json]) -> bool:
    """Only a breakpoint or the approval of these very calls comes before them. A subagent's is inside its call."""
    names = [call.get("name") for call in calls]
    asked = [_tools_to_approve(item["value"]) for item in outcome.interrupts]
    are_theirs = all(tools and all(tool in names for tool in tools) for tools in asked)
    return outcome.status in ("interrupted", "completed") and are_theirs


def _tools_to_approve(value: Any) -> list[object]:
    match value:
        case {"action_requests": requests} | {"actionRequests": requests}:
            return [request.get("name") for request in dicts_in(requests)]
        case {"type": "tool_approval", "name": name} | {"action_request": {"action": name}}:
            return [name]
        case [*requests]:
            return [tool for request in dicts_in(requests) for tool in _tools_to_approve(request)]
    return []


def _result(asker: Json, call: Json, text: str) -> Json:
    """Its id follows from the call, so that a second copy replaces the first."""
    message_id = asker.get("id") and f"{asker['id']}-{call['id']}"
    fields = without_none(id=message_id, name=call.get("name"), tool_call_id=call["id"], content=text, status="error")
    return {"type" if "type" in asker else "role": "tool", **fields}
