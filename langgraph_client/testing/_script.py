"""How a test describes an agent."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from ._arguments import as_decisions, as_json, as_pieces, as_tokens, as_usage
from ._calls import Call, Calls
from ._graph import Context, Graph, Handoff, Node, Plan, Work, new_id, side_by_side
from ._messages import Json, as_text, message, parse_messages, text_of
from ._model import call_pieces, stream_message, usage_of
from ._tools import ask_client, caused_by, report_tool, tool_message


class Script:
    """What an agent does in one turn, step by step. Each method returns a longer script and leaves this one as it is.

    The state starts as the run's input. Its `messages` grow with each message; any other key is replaced.
    """

    def __init__(self) -> None:
        self._graph = Graph()

    def say(
        self,
        text: str | Sequence[str] | Sequence[Mapping[str, Any]],
        *,
        reasoning: str | Sequence[str] = (),
        delay: float = 0,
        error: str | None = None,
        node: str = "model",
        usage: Mapping[str, Any] | None = None,
        model: str | None = None,
        failed_attempt: str | Sequence[str] | None = None,
    ) -> Script:
        """Stream an AI message.

        Args:
            text: A string is sent a word at a time. A list gives the exact tokens, or LangChain content blocks.
            reasoning: Sent before the text.
            delay: Seconds before each token.
            error: Fail the run with this text after the last token, and leave the message unfinished.
            node: The node's name.
            usage: Its `input_tokens`, `output_tokens` and any details; `{}` reports none. The default counts a token
                for each earlier message and each one sent.
            model: The model's name.
            failed_attempt: Text that streams first and breaks off, so that the message is a retry.
        """
        script, stated = as_pieces(text, reasoning), as_usage(usage)
        abandoned = [] if failed_attempt is None else as_pieces(failed_attempt)

        async def work(context: Context) -> Json:
            if abandoned:
                with suppress(ConnectionError):
                    await stream_message(context, abandoned, delay=delay, model=model, error=ConnectionError())
            counts = usage_of(len(context.state["messages"]), len(script)) if usage is None else stated
            failure = None if error is None else RuntimeError(error)
            return await stream_message(context, script, delay=delay, usage=counts, model=model, error=failure)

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
        approval: bool | Sequence[Literal["approve", "edit", "reject", "respond"]] = False,
        same_message: bool = False,
        usage: Mapping[str, Any] | None = None,
        model: str | None = None,
    ) -> Script:
        """Stream an AI message that calls a tool, then run the tool.

        Args:
            name: The tool's name.
            args: Its arguments.
            result: What it returns, or a function from its arguments to that. A `Script` runs as a subagent, whose
                last message is the result.
            deltas: Output that it streams first.
            delay: Seconds before each delta, and before its end.
            error: Fail the tool, and so the run, with this text.
            approval: Pause first as `HumanInTheLoopMiddleware` does, and allow these decisions. `True` allows all.
            same_message: Add the call to the message of the step before, which must be a call too.
            usage: The message's `input_tokens`, `output_tokens` and any details. By default it reports none.
            model: The model's name.
        """
        output = as_tokens(deltas)
        outcome = result if isinstance(result, Script) or callable(result) else as_json(result)

        async def run(context: Context, call: Json) -> Any:
            for delta in output:
                await asyncio.sleep(delay)
                report_tool(context, call, "tool-output-delta", delta=delta)
            await asyncio.sleep(delay)
            if error is not None:
                raise RuntimeError(error)
            returned = outcome(as_json(call["args"])) if callable(outcome) else outcome
            if not isinstance(returned, Script):
                return returned
            task = {"messages": [as_text(call["args"])]}
            state = await context.enter(returned._graph, task, agent_name=name, graph_name=name, cause=caused_by(call))
            return text_of(state["messages"][-1])

        calls = Calls((Call(name, as_json(args or {}), run, as_decisions(approval)),), as_usage(usage), model)
        return self._join(calls) if same_message else self._add("model", calls)

    def client_tool(self, name: str, args: dict[str, Any] | None = None) -> Script:
        """Call a tool that the client runs: pause, and take the client's answer as the result."""

        async def run(context: Context, call: Json) -> Any:
            return ask_client(context, call)

        return self._add("model", Calls((Call(name, as_json(args or {}), run),)))

    def handoff(self, to: str) -> Script:
        """Inside a `subgraph`: call `transfer_to_<to>`, which ends it. Its parent goes on from the step named `to`."""

        async def work(context: Context) -> Json:
            update = await stream_message(context, call_pieces(f"call-{new_id()[:8]}", f"transfer_to_{to}", {}))
            [asked] = update["messages"]
            [call] = asked["tool_calls"]
            conversation = [*context.state["messages"], asked, tool_message(call, f"Successfully transferred to {to}")]

            async def transfer(context: Context) -> None:
                report_tool(context, call, "tool-started", tool_name=call["name"], input={})
                raise Handoff(to, conversation)

            context.then(((Node("tools", transfer, sent=[call]),),))
            return update

        return self._add("model", work)

    def summarise(self, summary: str, *, keep: int = 1) -> Script:
        """Replace all but the last `keep` messages with a summary, as `SummarizationMiddleware` does."""
        if not (isinstance(keep, int) and keep > 0):
            raise ValueError(f"keep must be a whole number above 0, not {keep!r}")
        text = f"Here is a summary of the conversation to date:\n\n{summary}"

        async def work(context: Context) -> Json | None:
            conversation = context.state["messages"]
            if len(conversation) <= keep:
                return None
            written = message("human", text, additional_kwargs={"lc_source": "summarization"})
            return {"messages": [message("remove", "", id="__remove_all__"), written, *conversation[-keep:]]}

        return self._add("SummarizationMiddleware.before_model", work)

    def choose(self, steps: Callable[[dict[str, Any]], Script | None]) -> Script:
        """Decide during the run: `steps` takes the state, and may return steps to run before the rest."""
        if not callable(steps):
            raise TypeError(f"Expected a function from the state to a Script, not {steps!r}")

        async def work(context: Context) -> None:
            if (branch := steps(as_json(context.state))) is not None:
                context.then(graph_of(branch).plan)

        return self._add("choose", work)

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
        """Write these keys of the state. `messages` are added whole, and one with a known id replaces its namesake."""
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

    def _join(self, later: Calls) -> Script:
        match self._graph.plan:
            case (*before, (Node(work=Calls() as earlier),)):
                both = Calls(earlier.calls + later.calls, later.usage or earlier.usage, later.model or earlier.model)
                return script_of(replace(self._graph, plan=tuple(before)))._add("model", both)
        raise ValueError("same_message needs a `tool` or a `client_tool` as the step before.")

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
