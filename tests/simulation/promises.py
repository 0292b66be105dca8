"""What must hold after any history, and how to find a short one after which it does not."""

from dataclasses import replace

from langgraph_client._core.thread.settings import TOKEN_KEY
from langgraph_client.errors import (
    CommandOutcomeUnknownError,
    InterruptError,
    LangGraphError,
    PermissionDeniedError,
    RunCancelledError,
    RunFailedError,
    StreamClosedError,
)
from tests.simulation.history import History, Play

PATIENCE = 200  # virtual seconds


def check(history):
    """Both wires are held to what the server did, so they agree. Runs are read last, as any reader may do."""
    play = Play(history)
    assert play.settle(PATIENCE), "something hangs"
    for user in play.users:
        user.network.heal()
    _a_newcomer_sees_the_pause(play)
    if history.seed % 3 == 0:  # it costs a third of a history
        _the_thread_takes_another_turn(play)
    truth = {run.id: run for run in play.server.runs + play.server.erased}
    for stream in play.streams:
        _errors_are_typed(stream)
        for command in stream.commands:
            _a_command_has_one_run(command, truth)
        for run in stream.runs:
            if run.has_ended:
                _nothing_is_lost_or_repeated(run, truth)
                _the_status_is_true(run, truth, stream)
    _a_question_has_one_answer(play, truth)
    assert not play.server.harms, play.server.harms[0]
    assert len(set(play.tools_run)) == len(play.tools_run) or len(play.users[0].streams) > 1, "a tool ran twice"
    assert all(user.network.count < 400 for user in play.users), "a loop of requests has no bound"
    _nothing_is_left(play)


def _a_newcomer_sees_the_pause(play):
    user, began = play.users[1], [run for run in play.server.runs if run.before or run.answers]
    interrupt = play.server.checkpoint.interrupt
    if interrupt and "question" in interrupt["value"] and began[-1].ending == "interrupted":
        user.open()
        assert play.settle(PATIENCE), "opening hangs"
        thread = user.stream.thread
        shown = [pending["interrupt_id"] for pending in thread.current.interrupts] if thread.current else []
        assert shown == [interrupt["id"]], "a pause is hidden"


def _the_thread_takes_another_turn(play):
    user = play.users[0]
    user.start("chat", "enqueue", True)
    assert play.settle(PATIENCE), "the next turn hangs"
    command = user.stream.commands[-1]
    assert command.started, f"the next turn was refused: {command.error!r}"
    assert command.started[0].status == "completed", f"the next turn failed: {command.started[0].failure!r}"


def _errors_are_typed(stream):
    errors = [job.error for job in stream.host.jobs] + [command.error for command in stream.commands]
    errors += [run.projections.scopes.root.error for run in stream.runs] + [stream.thread.failure]
    for error in errors:
        if error and not isinstance(error, LangGraphError):
            raise error


def _a_command_has_one_run(command, truth):
    runs = [run for run in truth.values() if run.body.get("metadata", {}).get(TOKEN_KEY) == command.request.token]
    assert len(runs) <= 1, "a command started two runs"
    if command.started:
        assert [run.id for run in runs] == [command.started[1]], "a command was given another's run"
    elif not isinstance(command.error, CommandOutcomeUnknownError | StreamClosedError):
        is_void = all(run.ending == "cancelled" or not run.text for run in runs)
        assert not runs or (isinstance(command.error, InterruptError) and is_void), "a command failed, and yet it ran"


def _a_question_has_one_answer(play, truth):
    started = [command.started[1] for stream in play.streams for command in stream.commands if command.started]
    for run in map(truth.get, started):
        is_used = run.text or run.ending == "cancelled" or run.met_an_edit
        assert is_used or not run.answers, "an answer succeeded, and was not used"


def _nothing_is_lost_or_repeated(run, truth):
    written = "".join(truth[part.id].text for part in run.server_runs if part.id in truth)
    messages, root = run.projections.messages.records, run.projections.scopes.root
    read = "".join(text for message in messages for text in message.text)
    assert root.sealed, "a reader would hang"
    assert all(message.sealed for message in messages), "a message's reader would hang"
    if run.status in ("completed", "interrupted") and not root.error:
        assert read == written, f"readers got {read!r} of {written!r}, and no error"
    else:
        assert written.startswith(read), f"readers got {read!r}, which is not the start of {written!r}"


def _the_status_is_true(run, truth, stream):
    raises = {"failed": LangGraphError, "cancelled": RunCancelledError, "running": StreamClosedError}
    assert isinstance(run.failure, raises.get(run.status, type(None))), "status and output disagree"
    if run.latest.id not in truth:
        return
    ending = truth[run.latest.id].ending
    if run.status in ("completed", "interrupted"):
        assert ending in ("completed", "interrupted"), f"a run that {ending} is called {run.status}"
    elif isinstance(run.failure, RunFailedError):
        assert ending == "failed", f"a run that {ending} is called failed"
    elif run.status == "cancelled" and ending == "completed":
        asked = stream.cancels + [c for c in stream.commands if c.request.strategy != "enqueue"]
        assert not all(isinstance(each.error, PermissionDeniedError) for each in asked), "a refused cancel ended a run"


def _nothing_is_left(play):
    for user in play.users:
        if user.streams:
            user.stream.close()
    play.world.notify()
    while any(stream.thread.phase != "closed" for stream in play.streams):
        assert play.world.step(), "closing hangs"
    assert not any(user.network.exchanges for user in play.users), "a connection is left open"


def failure_of(history):
    try:
        check(history)
    except Exception as error:
        return error
    return None


def shortened(history):
    """Without each action, and each wait, that the failure does not need."""
    kind = str(failure_of(history))[:20]
    while True:
        actions = history.actions
        shorter = [actions[:index] + actions[index + 1 :] for index in range(len(actions))]
        shorter += [
            (*actions[:i], (0, *action[1:]), *actions[i + 1 :]) for i, action in enumerate(actions) if action[0]
        ]
        tries = (replace(history, actions=each) for each in shorter)
        better = next((each for each in tries if str(failure_of(each))[:20] == kind), None)
        if better is None:
            return history
        history = better


def explore(seeds):
    """Raises for the first seed that breaks a promise."""
    for seed in seeds:
        if failure_of(History.of(seed)):
            short = shortened(History.of(seed))
            error = failure_of(short)
            raise AssertionError(f"seed {seed}: {error}\nTo see it again: check({short})") from error
