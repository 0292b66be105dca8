"""The control plane keeps its promises through 8,000 histories, on a virtual clock against a model server."""

import re

import pytest

from langgraph_client._core.outcome import Outcome
from langgraph_client._core.thread import follow, preflight, refresh
from langgraph_client._core.thread.commands import _Sender
from langgraph_client._core.thread.run import RunState
from langgraph_client._core.thread.server import records
from langgraph_client._core.thread.server.claims import Claim
from langgraph_client._core.thread.state import ThreadState
from tests.simulation.history import History
from tests.simulation.promises import explore

HISTORIES, SHARE = 8_000, 500


@pytest.mark.timeout(400)  # on a core that other tests share
@pytest.mark.parametrize("first", range(0, HISTORIES, SHARE))
def test_every_history_keeps_the_promises(first):
    explore(range(first, first + SHARE))


def test_a_run_whose_end_is_lost_with_the_next_ones_start_keeps_only_its_own_reply():
    explore([8815])


def _nothing(*_):
    yield from ()


def delayed_runs_count_as_the_latest(monkeypatch):
    for module in (preflight, refresh, records):
        monkeypatch.setattr(module, "is_delayed", lambda record: False)


def a_refused_cancel_ends_the_run(monkeypatch):
    monkeypatch.setattr(RunState, "stop_failed", lambda run: run.is_busy and run.end(Outcome("cancelled")))


def tool_calls_are_left_open(monkeypatch):
    monkeypatch.setattr(preflight, "with_results", lambda given, *_: given)


def a_stale_answer_is_sent(monkeypatch):
    monkeypatch.setattr(preflight, "_require_pending", lambda *_: None)


def cancels_are_not_waited_for(monkeypatch):
    monkeypatch.setattr(ThreadState, "is_cancelling", False)


def a_lost_command_is_sent_again_blindly(monkeypatch):
    monkeypatch.setattr(_Sender, "_look_for_run", _nothing)


def late_copies_are_not_watched_for(monkeypatch):
    monkeypatch.setattr(_Sender, "_take_back_copies", _nothing)


def claims_are_not_deleted(monkeypatch):
    monkeypatch.setattr(Claim, "_delete", _nothing)


def what_was_read_is_not_compared(monkeypatch):
    monkeypatch.setattr(follow, "reconcile", _nothing)


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("fault", "needs", "finding"),
    [
        (delayed_runs_count_as_the_latest, "delayed_run", "hangs|a pause is hidden"),
        (a_refused_cancel_ends_the_run, r"'cancel', \(403.*'cancel'", "a refused cancel ended a run"),
        (tool_calls_are_left_open, "tool", "a tool call that has no result"),
        (a_stale_answer_is_sent, "answer", "an answer succeeded, and was not used|an answer reached another question"),
        (cancels_are_not_waited_for, "cancel", "while a cancel could still write"),
        (a_lost_command_is_sent_again_blindly, "command", "two runs|and yet it ran|a late copy"),
        (late_copies_are_not_watched_for, r"'command', \(\S+ (8|20|40)\).*slow", "a late copy was left to run"),
        (claims_are_not_deleted, "answer", "a claim is left behind"),
        (what_was_read_is_not_compared, "lose_events", "readers got"),
    ],
)
def test_it_finds_a_fault_that_is_put_in(monkeypatch, fault, needs, finding):
    """Only the histories whose actions match `needs` are played, since a rare fault takes thousands to find."""
    fault(monkeypatch)
    with pytest.raises(AssertionError, match=rf"seed \d+: .*({finding})") as found:
        explore(seed for seed in range(100_000) if re.search(needs, str(History.of(seed).actions)))
    assert str(found.value).count("), (") < 8  # the history is short
