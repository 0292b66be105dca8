"""`client.delegate`: one turn of a remote agent, whose pauses are the calling graph's."""

from __future__ import annotations

from langgraph_client._async.http import Http
from langgraph_client._async.jobs.turn import Turn, TurnOptions
from langgraph_client._core.chat.pause import response_schemas_of
from langgraph_client._core.chat.user_input import Content
from langgraph_client._core.jobs.calling_graph import CallingTask
from langgraph_client._core.jobs.result import Result
from langgraph_client._core.rest.retry import logger
from langgraph_client.errors import InvalidInputError

_ASKING_AGAIN = "delegate asks again. It takes only answers that name their question: Command(resume={id: answer})"


async def delegate(
    http: Http, assistant_id: str, content: Content | None, key: str, timeout: float | None, options: TurnOptions
) -> Result:
    if content is None and options.get("input") is None:
        raise InvalidInputError("delegate needs content, or input= for a graph that is no chat.")
    if "idempotency_key" in options:
        raise InvalidInputError("delegate makes its own idempotency_key, from the calling task.")
    task = CallingTask(key)
    # A question that is still pending from an earlier task was dismissed in the calling graph.
    own: TurnOptions = {"discard_interrupts": True, **options, "idempotency_key": task.idempotency_key}
    turn = Turn(http, assistant_id, task.remote_thread_id, timeout, own)
    thread = turn.thread

    async def steps() -> None:
        await turn.start(content)
        turn.adopt()
        run = turn.runs[-1]
        has_broken_off = run.status in ("failed", "cancelled") and run._state is thread._state
        if turn.runs[0].is_duplicate and has_broken_off and run.next:  # the calling task is being tried again
            turn.runs.append(await thread.run.resume())
        while True:
            run = turn.runs[-1]
            await run.values.get()
            answers = task.answers_to(run.interrupts)
            if not answers:
                break
            turn.runs.append(await thread.run.respond_all(answers))
        if run.interrupts:
            if turn.runs[0].is_duplicate and not task.has_named_answers:
                logger.warning(_ASKING_AGAIN)
            task.pause_on(run.interrupts, response_schemas_of(run._state))

    return await turn.carry_out(steps)
