"""States share their memory, and nobody can tell."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_client._core.snapshots import SnapshotParser

LONG = 'é"\\,' * 150
leaves = st.sampled_from([0, 1, 1.0, 12, True, False, None, "", "a", LONG, LONG + "b"])
names = st.sampled_from(["messages", "a", "b"])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(names, inner), max_leaves=8)


def changed(value, data):
    """Mostly what a graph does: add to the end of something, at any depth."""
    how = data.draw(st.sampled_from(["grow", "grow", "descend", "descend", "trim", "replace", "keep"]))
    if how == "replace" or (how != "keep" and not isinstance(value, dict | list | str)):
        return data.draw(values)
    if isinstance(value, dict) and how != "keep":
        name = data.draw(names)
        return value | {name: changed(value.get(name), data)}
    if isinstance(value, list) and how == "descend" and value:
        return [*value[:-1], changed(value[-1], data)]
    if how == "grow":
        return value + ("c" if isinstance(value, str) else [data.draw(values)])
    return value[1:] if how == "trim" else value


def spoil(value):
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        spoil(part)
    if isinstance(value, dict | list):
        value.clear()


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.sampled_from([{}, {"separators": (",", ":"), "ensure_ascii": False}, {"indent": 1}]), st.data())
def test_every_state_reads_as_it_was_sent_whatever_is_done_to_the_copies(spelling, data):
    states = [{"messages": [LONG, 1], "a": LONG}]
    for _ in range(8):
        states.append(changed(states[-1], data))
    parser = SnapshotParser(envelopes=data.draw(st.integers(0, 2)))
    snapshots = [parser.parse(json.dumps(state, **spelling))[0] for state in states]
    for snapshot in snapshots:
        spoil(snapshot.copy())
    # As text, since 1, 1.0 and True are equal.
    assert [json.dumps(snapshot.copy()) for snapshot in snapshots] == list(map(json.dumps, states))


def entry(index):
    return f"{index:04}" + "x" * 1000


@pytest.mark.parametrize(
    "state_at",
    [
        pytest.param(lambda n: {"step": n, "messages": [{"text": entry(i)} for i in range(n)]}, id="list"),
        pytest.param(lambda n: {"messages": [entry(i) for i in range(n)][-30:]}, id="window"),
        pytest.param(lambda n: {"messages": [entry(i) for i in reversed(range(n))]}, id="prepended"),
        pytest.param(lambda n: {"work": {"files": {f"f{i}": entry(i) for i in range(n)}}}, id="dict"),
        pytest.param(lambda n: {"notes": "".join(map(entry, range(n))), "step": n}, id="string"),
    ],
)
def test_a_state_costs_what_it_adds(state_at):
    parser = SnapshotParser()
    sizes = [parser.parse(json.dumps(state_at(count)))[1] for count in range(1, 100)]
    assert min(sizes) > 1000
    assert max(sizes) < 2500


def test_a_state_that_is_large_from_the_start_is_kept_once():
    parser, messages = SnapshotParser(), [{"text": entry(i)} for i in range(101)]
    first, _ = parser.parse(json.dumps({"messages": messages[:100], "notes": "x" * 9000}))
    parser.parse(json.dumps({"progress": entry(0)}))
    second, size = parser.parse(json.dumps({"input": {"messages": messages}, "notes": "x" * 9000}))
    assert size < 3000
    assert second.view()["input"]["messages"][50] is first.view()["messages"][50]
    assert (first.copy()["messages"], second.copy()["input"]["messages"]) == (messages[:100], messages)
