"""The control plane keeps its promises through 10,000 histories, on a virtual clock against a model server."""

import pytest

from langgraph_client._core.outcome import Outcome
from langgraph_client._core.thread import preflight as checking
from langgraph_client._core.thread import records
from langgraph_client._core.thread import refresh as looking
from langgraph_client._core.thread.commands import _Sender
from langgraph_client._core.thread.run import RunState
from tests.simulation.promises import explore

HISTORIES, SHARE = 10_000, 500


@pytest.mark.parametrize("first", range(0, HISTORIES, SHARE))
def test_every_history_keeps_the_promises(first):
    explore(range(first, first + SHARE))


def delayed_runs_count_as_the_latest(monkeypatch):
    for module in (checking, looking, records):
        monkeypatch.setattr(module, "is_delayed", lambda record: False)


def a_refused_cancel_ends_the_run(monkeypatch):
    monkeypatch.setattr(RunState, "stop_failed", lambda run: run.is_busy and run.end(Outcome("cancelled")))


def an_answer_ignores_its_rivals(monkeypatch):
    monkeypatch.setattr(_Sender, "_came_second", lambda *_: iter(()))


def tool_calls_are_left_open(monkeypatch):
    monkeypatch.setattr(checking, "with_results", lambda given, *_: given)


@pytest.mark.timeout(400)  # a rare fault takes thousands of histories to find, on a core that other tests share
@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        (delayed_runs_count_as_the_latest, "hangs|a pause is hidden"),
        (a_refused_cancel_ends_the_run, "a refused cancel ended a run"),
        (an_answer_ignores_its_rivals, "an answer succeeded, and was not used"),
        (tool_calls_are_left_open, "a tool call that has no result"),
    ],
)
def test_it_finds_a_fault_that_is_put_in(monkeypatch, fault, finding):
    fault(monkeypatch)
    with pytest.raises(AssertionError, match=rf"seed \d+: .*({finding})") as found:
        explore(range(HISTORIES))
    assert str(found.value).count("), (") < 5  # the history is short
