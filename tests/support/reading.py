"""Short ways to say what to send, and to read what came."""

import asyncio
import re
import time


def hi(text="hi", **knobs):
    return {"messages": [{"role": "user", "content": text}], **knobs}


def words(prefix, count=5):
    return [f"{prefix}{index} " for index in range(count)]


async def collect(projection):
    return [item async for item in projection]


async def first(projection):
    return await anext(aiter(projection))


async def tokens(messages):
    return [await collect(message.text) async for message in messages]


async def overlapping(messages, transport):
    """The tokens of messages that overlap. On the thread protocol such a message comes whole, so it is split here."""
    found = await tokens(messages)
    return found if transport in ("auto", "runs") else [re.findall(r"\S+\s*", "".join(each)) for each in found]


async def texts(messages):
    return [await message.text async for message in messages]


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def said(state):
    return [text_of(message) for message in state["messages"]]


def questions(thread):
    return sorted(interrupt["value"]["question"] for interrupt in thread.interrupts)


def id_of(thread, question):
    return next(item["interrupt_id"] for item in thread.interrupts if item["value"].get("question") == question)


async def runs_of(rest, thread):
    """The server's records, oldest first."""
    response = await rest.get(f"/threads/{thread.thread_id}/runs", params={"limit": 100})
    return [] if response.status_code == 404 else response.json()[::-1]


async def until(condition, timeout=20):
    """For plain attributes and the server's records, which have no event to wait on."""
    deadline = time.monotonic() + timeout
    while not (await result if asyncio.iscoroutine(result := condition()) else result):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.01)
