"""`client.ask`: one turn, whose pauses the caller's functions answer."""

from __future__ import annotations

from collections.abc import Callable
from uuid import UUID

from langgraph_client._async.http import Http
from langgraph_client._async.jobs.turn import Turn, TurnOptions
from langgraph_client._async.native.turns import call_blocking
from langgraph_client._core.chat.approvals import Decision
from langgraph_client._core.chat.user_input import Content
from langgraph_client._core.jobs.handlers import OnApproval, OnInterrupt
from langgraph_client._core.jobs.result import Result
from langgraph_client._core.options import require_type
from langgraph_client.errors import InvalidInputError


async def ask(
    http: Http,
    assistant_id: str,
    content: Content | None,
    thread_id: str | UUID | None,
    on_approval: OnApproval | None,
    on_interrupt: OnInterrupt | None,
    timeout: float | None,
    options: TurnOptions,
) -> Result:
    for name, handler in (("on_approval", on_approval), ("on_interrupt", on_interrupt)):
        if handler is not None:
            require_type(name, handler, Callable)
    if content is None and options.get("input") is None:
        raise InvalidInputError("ask needs content, or input= for a graph that is no chat.")
    if thread_id is None and options.get("idempotency_key") is not None:
        raise InvalidInputError("An idempotency_key holds within one thread, so it needs a thread_id.")
    turn = Turn(http, assistant_id, thread_id, timeout, options)

    async def steps() -> None:
        await turn.start(content)
        while await _answer_pause(turn, on_approval, on_interrupt):
            pass

    return await turn.carry_out(steps)


async def _answer_pause(turn: Turn, on_approval: OnApproval | None, on_interrupt: OnInterrupt | None) -> bool:
    """Wait for the latest run, and answer what the handlers can. Says whether that started another."""
    run = turn.runs[-1]
    await run.values.get()
    if run._state is not turn.thread._state:  # the thread has moved on, and its pause is not this turn's
        return False
    approvals = run.approvals
    # An approval never reaches `on_interrupt`, whose answer was not written for it.
    for_approval = {approval.interrupt_id for approval in approvals}
    questions = [interrupt for interrupt in run.interrupts if interrupt["interrupt_id"] not in for_approval]
    decisions: list[Decision] = []
    responses: dict[str, object] = {}
    if on_approval:
        for approval in approvals:
            decision = await call_blocking(on_approval, approval)
            require_type("What on_approval gives", decision, Decision)
            decisions.append(decision)
    if on_interrupt:
        for question in questions:
            responses[question["interrupt_id"]] = await call_blocking(on_interrupt, question)
    if decisions or responses:
        turn.runs.append(await turn.thread.run.decide(decisions, responses=responses))
    return bool(decisions or responses)
