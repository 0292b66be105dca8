"""Python's side of `judges/pages.mjs`: pages that the real JavaScript clients run."""

import asyncio
import json
from dataclasses import dataclass
from functools import reduce
from uuid import uuid4

NOT_COMPLETED = "The tool call did not complete."
FAILED = "Something went wrong. Please try again."


@dataclass
class Shown:
    messages: list
    stored: list
    errors: list
    events: list

    @property
    def lines(self):
        return lines_of(self.messages)

    def of_type(self, *types):
        return [event for event in self.events if event["type"] in types]


def lines_of(messages, subagent=None):
    """A line for each text, thought and call of one agent, whichever protocol's messages they are."""
    messages = [message for message in messages if message.get("subagentRunId") == subagent]
    results = {message.get("toolCallId"): message["content"] for message in messages if message["role"] == "tool"}
    lines = []
    for message in messages:
        mark = {"user": "> ", "reasoning": "~ "}.get(message["role"], "")
        if message["role"] != "tool" and isinstance(message.get("content"), str):
            lines.append(mark + message["content"])
        for call in message.get("toolCalls", []):
            function = call["function"]
            lines.append(call_line(function["name"], json.loads(function["arguments"]), results.get(call["id"])))
        for part in message.get("parts", []):
            if "text" in part:
                lines.append(("~ " if part["type"] == "reasoning" else mark) + part["text"])
            elif "toolCallId" in part:
                result = (
                    NOT_COMPLETED if part["state"] == "output-denied" else part.get("output", part.get("errorText"))
                )
                lines.append(call_line(part["type"].removeprefix("tool-"), part["input"], result))
    return lines


def call_line(name, args, result):
    shown = "" if result is None else f" = {result if isinstance(result, str) else json.dumps(result)}"
    return f"{name}({', '.join(args.values())}){shown}"


class Page:
    """Each method of a page in `judges/pages.mjs`. Those that make a request return at once: `finish` waits."""

    def __init__(self, call, *arguments):
        self._call, self._name = call, str(uuid4())
        self.open(*arguments)

    def __getattr__(self, method):
        def do(*arguments):
            self._call(self._name, method, *arguments)
            return self

        return do

    def finish(self):
        return Shown(**self._call(self._name, "finish"))

    def work_of(self, call_id):
        return self._call(self._name, "workOf", call_id)

    def settled(self):
        """What it shows after a turn, which a reload must show too."""
        shown = self.finish()
        assert shown.errors == []
        assert shown.messages == shown.stored
        return shown


class Tab:
    """A `Page` for a test whose app runs on the test's own loop. A chain of its methods runs when it is awaited."""

    def __init__(self, page, steps=()):
        self._page = page
        self._steps = steps

    def __getattr__(self, method):
        return lambda *arguments: Tab(self._page, (*self._steps, (method, arguments)))

    def __await__(self):
        def take(page, step):
            method, arguments = step
            return getattr(page, method)(*arguments)

        return asyncio.to_thread(reduce, take, self._steps, self._page).__await__()
