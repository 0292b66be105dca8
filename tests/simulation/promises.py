"""What must hold after any history, and how to find a short one after which it does not."""

from collections import Counter
from dataclasses import replace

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
from tests.simulation.world import EPOCH

PATIENCE = 200  # virtual seconds


def check(history):
    """Both wires are held to what the server did, so they agree. Runs are read last, as any reader may do."""
    play = Play(history)
    assert play.settle(PATIENCE), "something hangs"
    play.heal()
    assert play.settle(PATIENCE), "something hangs once the network is sound"
    _no_claim_is_left(play)
    _a_newcomer_sees_the_pause(play)
    if history.seed % 3 == 0:  # it costs a third of a history
        _the_thread_takes_another_turn(play)
    truth = {run.id: run for run in play.runs}
    for stream in play.streams:
        _errors_are_typed(stream)
        for command in stream.commands:
            _a_command_has_one_run(command, stream, truth)
            _an_answer_that_succeeds_is_used(command, stream, play.server, truth)
        for run in stream.runs:
            if run.has_ended and not stream.is_dead:
                _readers_get_what_was_stored(run, truth)
                _the_status_is_true(run, truth, stream)
    for run in play.runs:
        if run.request and run.before is not None:
            _new_input_is_no_answer(run, play)
            _an_answer_reaches_its_own_question(run, play.server.traits)
            _tool_calls_are_closed(run)
            _a_late_copy_is_taken_back(run, play)
    _a_key_starts_one_run(play)
    _stopped_text_has_no_hole(play, truth)
    assert not play.server.harms, play.server.harms[0]
    assert len(set(play.tools_run)) == len(play.tools_run), "a tool ran twice"
    assert all(user.network.count < 1000 for user in play.users), "a loop of requests has no bound"
    _nothing_is_left(play)


def _no_claim_is_left(play):
    for _, request in play.routes.claims.values():
        is_excused = request.host.is_closed or request.was_given_up or "claim" in request.host.network.refused
        assert is_excused, "a claim is left behind"


def _a_newcomer_sees_the_pause(play):
    user, began = play.users[1], [run for run in play.server.runs if run.before is not None or run.answers]
    interrupt = play.server.checkpoint.interrupt
    if interrupt and "question" in interrupt["value"] and began[-1].ending == "interrupted":
        user.open()
        assert play.settle(PATIENCE), "opening hangs"
        thread = user.stream.thread
        shown = [pending["value"] for pending in thread.current.interrupts] if thread.current else []
        assert shown == [interrupt["value"]], "a pause is hidden"


def _the_thread_takes_another_turn(play):
    user = play.users[0]
    user.start("chat", "enqueue", True, None)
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


def _had_effect(run):
    return run.ending != "cancelled" and bool(run.text or run.answered)


def _a_command_has_one_run(command, stream, truth):
    runs = [run for run in truth.values() if run.request and run.request.command is command]
    assert sum(not run.is_late for run in runs) <= 1, "a command started two runs"
    if command.started and not command.is_duplicate:
        assert truth[command.started[1]] in runs, "a command was given another's run"
    elif not (stream.is_dead or isinstance(command.error, CommandOutcomeUnknownError | StreamClosedError)):
        runs = [run for run in runs if not run.is_late]
        has_lost = command.is_duplicate or isinstance(command.error, InterruptError)
        assert not runs or (has_lost and not any(map(_had_effect, runs))), "a command failed, and yet it ran"


def _an_answer_that_succeeds_is_used(command, stream, server, truth):
    if command.started and command.request.answers:
        run = truth[command.started[1]]
        met_an_edit = server.edited_at >= stream.given_at[command]
        assert run.answered or run.ending == "cancelled" or met_an_edit, "an answer succeeded, and was not used"


def _new_input_is_no_answer(run, play):
    command = run.request.command
    if command.request.input is None:
        return
    assert not run.answers, "new input became an answer"
    if run.met and not (command.discards or run.has_raced):
        stream = next(stream for stream in play.streams if stream.host is run.request.host)
        place = stream.runs.index(command.started[0]) if command.started else 0
        was_stopped = any(earlier.status == "cancelled" for earlier in stream.runs[place - 1 : place])
        was_stopped |= "tool_call" in run.met["value"] and command.request.strategy in ("interrupt", "rollback")
        assert was_stopped or not command.started or run.is_late, "new input dropped a pause that its client could see"


def _an_answer_reaches_its_own_question(run, traits):
    if run.has_raced and not (
        traits.may_delete or traits.may_list
    ):  # with no claim and no list, a rival cannot be seen
        return
    if run.answered and "question" in run.answered["value"] and _had_effect(run) and not run.is_late:
        assert list(run.answers.values()) == [run.answered["value"]], "an answer reached another question"


def _tool_calls_are_closed(run):
    """A provider would refuse a new message that follows a tool call with no result."""
    if run.before and not (run.answers or run.has_raced):
        messages = [*run.before[-1].messages, *run.body["input"]["messages"][:-1]]
        results = {message.get("tool_call_id") for message in messages}
        last = next((message for message in reversed(run.before[-1].messages) if message["type"] != "tool"), {})
        is_open = any(call["id"] not in results for call in last.get("tool_calls", ()))
        assert not is_open, "a message follows a tool call that has no result"


def _a_late_copy_is_taken_back(run, play):
    """If it lasts long enough to be seen, by a stream that is still open and can reach the server."""
    command, host = run.request.command, run.request.host
    is_owned = (command.started and command.started[1] == run.id) or isinstance(
        command.error, CommandOutcomeUnknownError
    )
    if run.is_late and not is_owned and run.updated_at - run.created_at > 5 and run.ending != "cancelled":
        is_troubled = host.network.troubled_until > run.created_at - EPOCH + 0.2
        assert host.is_closed or is_troubled, "a late copy was left to run"


def _a_key_starts_one_run(play):
    runs = [run for run in play.server.runs if run.request and _had_effect(run) and not run.is_late]
    if not play.server.traits.may_delete:  # with no claim, only a sender that lives can take its run back
        runs = [run for run in runs if not (run.has_raced and run.request.host.is_closed)]
    keys = Counter(run.request.command.request.key for run in runs)
    assert all(key is None or count == 1 for key, count in keys.items()), "a key started two runs"


def _stopped_text_has_no_hole(play, truth):
    for message in play.server.checkpoint.messages:
        if message.get("response_metadata", {}).get("stopped"):
            run = truth[message["id"].removesuffix("-reply")]
            assert run.text.startswith(message["content"]) or run.has_lost_events, "a stop stored garbled text"


def _readers_get_what_was_stored(run, truth):
    parts = [truth[part.id] for part in run.server_runs if part.id in truth]
    messages, root = run.projections.messages.records, run.projections.scopes.root
    read = "".join(text for message in messages if not message.withdrawn for text in message.text)
    assert root.sealed, "a reader would hang"
    assert all(message.sealed for message in messages), "a message's reader would hang"
    if run.status in ("completed", "interrupted") and not root.error:
        stored = "".join(part.reply for part in parts)
        assert read == stored, f"readers got {read!r} of {stored!r}, and no error"
    elif not any(other.has_lost_events for other in truth.values()):  # nothing is stored to mend it from
        written = "".join(part.text for part in parts)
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
    while any(not stream.host.is_closed for stream in play.streams):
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
