"""How a test describes an agent."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ._graph import Context, Graph, Node, Plan, Work, new_id, side_by_side
from ._messages import Json, as_text, parse_messages, text_of
from ._nodes import ask_client, call_pieces, caused_by, pieces, report_tool, stream_message, tool_node, usage_of


class Script:
    """What an agent does in one turn, step by step. Each method returns a longer script and leaves this one as it is.

    The state starts as the run's input. Its `messages` grow with each message; any other key is replaced.
    """

    def __init__(self) -> None:
        self._graph = Graph()

    def say(
        self,
        text: str | Sequence[str],
        *,
        reasoning: str | Sequence[str] = (),
        delay: float = 0,
        error: str | None = None,
        node: str = "model",
    ) -> Script:
        """Stream an AI message. Its usage counts a token for each earlier message and each one sent.

        Args:
            text: A string is sent a word at a time; a list gives the exact tokens.
            reasoning: Sent before the text.
            delay: Seconds before each token.
            error: Fail the run with this text after the last token, and leave the message unfinished.
            node: The node's name.
        """
        thoughts = pieces("reasoning", _tokens(reasoning))
        tokens = thoughts + pieces("text", _tokens(text) or [""], index=1 if thoughts else 0)

        async def work(context: Context) -> Json:
            usage = usage_of(len(context.state["messages"]), len(tokens))
            failure = None if error is None else RuntimeError(error)
            return await stream_message(context, tokens, delay=delay, usage=usage, error=failure)

        return self._add(node, work)

    def tool(
        self,
        name: str,
        args: dict[str, Any] | None = None,
        *,
        result: Any = "",
        deltas: Sequence[str] = (),
        delay: float = 0,
        error: str | None = None,
    ) -> Script:
        """Stream an AI message that calls a tool, then run the tool.

        Args:
            name: The tool's name.
            args: Its arguments.
            result: What it returns. A `Script` runs as a subagent, whose last message is the result.
            deltas: Output that it streams first.
            delay: Seconds before each delta, and before its end.
            error: Fail the tool, and so the run, with this text.
        """
        output = _tokens(deltas)
        outcome = result if isinstance(result, Script) else as_json(result)

        async def run(context: Context, call: Json) -> Any:
            for delta in output:
                await asyncio.sleep(delay)
                report_tool(context, call, "tool-output-delta", delta=delta)
            await asyncio.sleep(delay)
            if error is not None:
                raise RuntimeError(error)
            if not isinstance(outcome, Script):
                return outcome
            task = {"messages": [as_text(call["args"])]}
            state = await context.enter(outcome._graph, task, graph_name=name, cause=caused_by(call))
            return text_of(state["messages"][-1])

        return self._call(name, args, run)

    def client_tool(self, name: str, args: dict[str, Any] | None = None) -> Script:
        """Call a tool that the client runs: pause, and take the client's answer as the result."""

        async def run(context: Context, call: Json) -> Any:
            return ask_client(context, call)

        return self._call(name, args, run)

    def ask(self, value: Any, *, then: Callable[[Any], Script | None] | None = None, node: str = "ask") -> Script:
        """Pause with an interrupt. `then` takes the answer, and may return steps to run before the rest."""
        question = as_json(value)

        async def work(context: Context) -> None:
            answer = context.ask(question)
            if then and (branch := then(answer)) is not None:
                context.then(graph_of(branch).plan)

        return self._add(node, work)

    def breakpoint(self, node: str = "breakpoint") -> Script:
        """Stop before a node of this name, without an interrupt, until a run with no input continues."""

        async def work(context: Context) -> None:
            return None

        return self._extend(((Node(node, work, is_breakpoint=True),),))

    def emit(self, name: str, payload: Any) -> Script:
        """Send `{"name": name, "payload": payload}` on the channel `custom:<name>`."""
        event = as_json({"name": name, "payload": payload})

        async def work(context: Context) -> None:
            context.emit("custom", event)

        return self._add("emit", work)

    def update(self, **values: Any) -> Script:
        """Write these keys of the state. `messages` are appended whole, without being streamed."""
        update = as_json(values)
        parse_messages(update.get("messages", []))  # refuses a malformed one here, not in the middle of a run

        async def work(context: Context) -> Any:
            return {key: parse_messages(value) if key == "messages" else value for key, value in update.items()}

        return self._add("update", work)

    def fail(self, error: str) -> Script:
        """Fail the run with this text."""

        async def work(context: Context) -> None:
            raise RuntimeError(error)

        return self._add("fail", work)

    def subgraph(self, name: str, script: Script) -> Script:
        """Run `script` in a namespace of its own, on the same state."""
        return self._add(name, graph_of(script))

    def parallel(self, *scripts: Script) -> Script:
        """Run these side by side: their first steps together, then their second steps, and so on."""
        # Fresh nodes, since a node that is due twice in one stage runs once.
        plans = (tuple(tuple(map(replace, stage)) for stage in graph_of(script).plan) for script in scripts)
        return self._extend(side_by_side(*plans))

    def _call(self, name: str, args: Json | None, run: Callable[[Context, Json], Any]) -> Script:
        arguments = as_json(args or {})

        async def work(context: Context) -> Json:
            update = await stream_message(context, call_pieces(f"call-{new_id()[:8]}", name, arguments))
            context.then(((tool_node(update["messages"][0]["tool_calls"][0], run),),))
            return update

        return self._add("model", work)

    def _add(self, name: str, work: Work | Graph) -> Script:
        if not re.fullmatch(r"[^:|\r\n]+", name):
            raise ValueError(f"A node's name cannot be empty or hold ':', '|' or a line break: {name!r}")
        return self._extend(((Node(name, work),),))

    def _extend(self, plan: Plan) -> Script:
        return script_of(replace(self._graph, plan=self._graph.plan + plan))


def graph_of(script: Script) -> Graph:
    if not isinstance(script, Script):
        raise TypeError(f"Expected a Script, not {script!r}")
    return script._graph


def script_of(graph: Graph) -> Script:
    script = Script()
    script._graph = graph
    return script


def _tokens(text: str | Sequence[str]) -> list[str]:
    if isinstance(text, str):
        return re.findall(r"\S+\s*|\s+", text)
    if not isinstance(text, Sequence) or not all(isinstance(token, str) for token in text):
        raise TypeError(f"Expected a string or a list of strings, not {text!r}")
    return list(text)


def as_json(value: Any) -> Any:
    """A private copy, which raises `TypeError` now if the value could not be sent later."""
    return json.loads(json.dumps(value))
