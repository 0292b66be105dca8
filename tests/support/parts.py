"""What must be true of any run's parts."""

from collections import Counter
from dataclasses import dataclass, field

from langgraph_client.errors import LangGraphError
from langgraph_client.parts import (
    MessageEnd,
    MessageStart,
    MessageWithdrawn,
    ReasoningDelta,
    RunEnd,
    State,
    SubgraphEnd,
    SubgraphStart,
    TextDelta,
    ToolArgsDelta,
    ToolDelta,
    ToolEnd,
    ToolStart,
)


@dataclass
class Span:
    start: object
    deltas: list = field(default_factory=list)
    end: object = None
    withdrawn: str | None = None

    def texts(self, kind):
        return [delta.text for delta in self.deltas if isinstance(delta, kind)]


async def read(projection):
    """Its items, and the error that it ends with."""
    items = []
    try:
        async for item in projection:
            items.append(item)
    except LangGraphError as error:
        return items, error
    return items, None


def spans_of(parts):
    """Checks the grammar, and gives each start with what belongs to it."""
    *body, last = parts
    assert isinstance(last, RunEnd)
    spans, latest = [], {}
    for part in body:
        assert not isinstance(part, RunEnd)
        place = tuple(part.namespace)
        span = latest.get(key := _key_of(part))
        match part:
            case MessageStart() | ToolStart() | SubgraphStart():
                assert span is None or span.end, f"{part} is already open"
                latest[key] = Span(part)
                spans.append(latest[key])
            case TextDelta() | ReasoningDelta() | ToolArgsDelta() | ToolDelta():
                assert span and not span.end, f"{part} is outside its span"
                span.deltas.append(part)
            case MessageEnd() | ToolEnd() | SubgraphEnd():
                assert span and not span.end, f"{part} ends nothing"
                span.end = part
            case MessageWithdrawn():
                if span and span.withdrawn:  # a late or repeated frame has split a message in two
                    span = next((each for each in spans if _key_of(each.start) == key and not each.withdrawn), None)
                assert span and span.end and not span.withdrawn, f"{part} follows no end"
                span.withdrawn = part.reason
            case State() if part.namespace != last.namespace:
                assert ("subgraph", place) in latest, f"{part} comes before its subgraph"
        if isinstance(part, SubgraphEnd):
            inside = [other for other in spans if other.start.namespace[: len(place)] == part.namespace]
            assert all(other.end for other in inside), f"{part} leaves something in it open"
    assert [span.start for span in spans if not span.end] == []
    return spans


def _key_of(part):
    place = tuple(part.namespace)
    if hasattr(part, "message_id"):
        return "message", place, part.message_id
    if isinstance(part, ToolStart | ToolDelta | ToolEnd):
        return "tool", place, part.tool_call_id
    return "subgraph", place


async def check_parts(view):
    """Holds the parts of a run or a subgraph to their grammar and to its other projections, and gives them."""
    parts, error = await read(view.parts)
    spans, end = spans_of(parts), parts[-1]
    assert (end.status, end.error) == (view.status, error and str(error))
    states, states_error = await read(view.values)
    assert states == [part.values for part in parts if isinstance(part, State) and part.namespace == end.namespace]
    assert type(states_error) is type(error)
    messages = [span for span in spans if isinstance(span.start, MessageStart)]
    await _check_messages(view, messages, end, has_gap=any(part.type == "gap" for part in parts))
    await _check_tools(view, [span for span in spans if isinstance(span.start, ToolStart)])
    await _check_subgraphs(view, [span for span in spans if isinstance(span.start, SubgraphStart)], end)
    if not end.namespace:
        assert (end.interrupts, end.usage) == (view.interrupts, view.usage)
    totals = sum((Counter(total=usage["total_tokens"]) for usage in view.usage_by_model.values()), Counter())
    assert totals["total"] == (end.usage or {}).get("total_tokens", 0)
    return parts


async def _check_messages(view, spans, end, has_gap):
    for span, message in zip(spans, (await read(view.all_messages))[0], strict=True):
        assert message.message_id in (span.start.message_id, None)
        assert span.texts(TextDelta) == (await read(message.text))[0]
        assert span.texts(ReasoningDelta) == (await read(message.reasoning))[0]
        assert span.texts(ToolArgsDelta) == [chunk["args"] for chunk in (await read(message.tool_calls))[0]]
        assert (span.end.status, span.withdrawn) == (message.status, message.withdrawn)
        assert span.end.message.text == "".join(span.texts(TextDelta))
        assert span.start.is_reply == message.is_reply
    if end.namespace:
        own = [span for span in spans if span.start.namespace == end.namespace]
    else:
        own = [span for span in spans if span.start.is_reply and span.withdrawn != "unstored"]
    is_undamaged = all(span.withdrawn != "resynced" for span in own)
    if is_undamaged:
        assert (await read(view.text))[0] == [text for span in own for text in span.texts(TextDelta)]
    is_last_stored = not own or own[-1].start.message_id in str(await read(view.values))
    standing = [span.end.message.text for span in own if span.withdrawn in (None, "unstored")]
    if is_undamaged and is_last_stored and not (end.error or has_gap):
        assert await view.text == "".join(standing[-1:])
    elif not end.error:  # what was rebuilt comes after what was streamed, whichever was stored last
        assert await view.text in (standing or [""])


async def _check_tools(view, spans):
    for span, call in zip(spans, (await read(view.all_tool_calls))[0], strict=True):
        assert (span.start.tool_call_id, span.start.name, span.start.input) == (
            call.tool_call_id,
            call.name,
            call.input,
        )
        assert [part.delta for part in span.deltas] == (await read(call.deltas))[0]
        assert (span.end.status, span.end.error) == (call.status, call.error and str(call.error))
        if call.status == "completed":
            assert span.end.output == await call.output


async def _check_subgraphs(view, spans, end):
    children = [span for span in spans if span.start.namespace[:-1] == end.namespace]
    for span, child in zip(children, (await read(view.subgraphs))[0], strict=True):
        assert span.start == SubgraphStart(child.graph_name, child.tool_call_id, namespace=child.namespace)
        assert (span.end.status, span.end.error) == (child.status, child.error)
        await check_parts(child)
