"""Finding where a message came in, among made-up checkpoints."""

from random import Random

import pytest

from langgraph_client._core.chat.forks import to_edit, to_regenerate
from langgraph_client.errors import InvalidInputError


class Checkpoints:
    """Stands in for `ThreadApi`. It answers at once, so a procedure runs to its end in one step."""

    def __init__(self, *, filters=True):
        self.states, self.reads, self._filters = [], 0, filters

    def add(self, parent, messages):
        self.states.append(
            {
                "values": {"messages": messages},
                "checkpoint": {"checkpoint_id": str(len(self.states))},
                "parent_checkpoint": parent and parent["checkpoint"],
                "metadata": {"step": parent["metadata"]["step"] + 1 if parent else -1},
            }
        )
        return self.states[-1]

    def turn(self, parent, message_id, *, steps=1, window=0):
        """A user's message and a reply, after which all but the last `window` messages are forgotten."""
        state = self.add(parent, parent["values"]["messages"] if parent else [])
        asked = {"role": "user", "content": state["checkpoint"]["checkpoint_id"], "id": message_id}
        messages = [*state["values"]["messages"], asked]
        for _ in range(steps):
            state = self.add(state, messages)
        reply = {"role": "assistant", "content": "", "id": f"reply{len(self.states)}"}
        return self.add(state, [*messages, reply][-window:])

    def state(self):
        return self._give(self.states[-1])

    def checkpoint(self, namespace, checkpoint_id):
        return self._give(self.states[int(checkpoint_id)])

    def history(self, *, limit, metadata):
        found = [state for state in self.states[::-1] if state and (state["metadata"] == metadata or not self._filters)]
        return self._give(found[:limit])

    def _give(self, value):
        self.reads += bool(value)
        yield from ()
        return value


def result_of(procedure):
    with pytest.raises(StopIteration) as end:
        next(procedure)
    return end.value.value


def check_each_user_message(thread):
    """Gives the most reads that one took. A message's content is the id of the checkpoint from before it."""
    most = 0
    for message in thread.states[-1]["values"]["messages"]:
        if message["role"] == "user":
            thread.reads = 0
            fork = result_of(to_edit(thread, "messages", message["id"], "new"))
            assert (fork.checkpoint_id, fork.input) == (
                message["content"],
                {"messages": [message | {"content": "new"}]},
            )
            most = max(most, thread.reads)
    return most


@pytest.mark.parametrize(("lengths", "most"), [([1], 4), ([4], 7), ([1] * 9 + [60], 18)])
def test_any_of_200_turns_is_found_in_a_few_reads(lengths, most):
    thread, head, random = Checkpoints(), None, Random(0)
    for turn in range(200):
        head = thread.turn(head, f"m{turn}", steps=random.choice(lengths))
    assert check_each_user_message(thread) <= most


@pytest.mark.parametrize("filters", [True, False])
def test_the_fork_is_on_the_current_branch_however_the_thread_has_branched_and_forgotten(filters):
    for seed in range(150):
        thread, ends, random = Checkpoints(filters=filters), [], Random(seed)
        window = random.choice([0, 0, 5])
        for turn in range(random.randint(1, 25)):
            parent = (ends[-1] if random.random() < 0.7 else random.choice(ends)) if ends else None
            ends.append(thread.turn(parent, f"m{turn}", steps=random.randint(1, 4), window=window))
        check_each_user_message(thread)


def test_a_thread_with_one_checkpoint_a_turn_is_searched_too():
    thread, head = Checkpoints(), None
    for turn in range(200):
        before = head["checkpoint"]["checkpoint_id"] if head else "0"
        asked = {"role": "user", "content": before, "id": f"m{turn}"}
        head = thread.add(head, [*(head["values"]["messages"] if head else []), asked])
        head["metadata"]["step"] = 5 * turn + 3
    assert check_each_user_message(thread) <= 6


def test_an_id_that_another_branch_used_too_does_not_mislead():
    thread = Checkpoints()
    root = thread.turn(None, "first")
    own = thread.turn(thread.turn(root, "second"), "shared")
    thread.turn(thread.turn(thread.turn(root, "shared"), "other"), "another")
    thread.turn(own, "last")
    check_each_user_message(thread)


def test_messages_with_no_ids_can_be_answered_again():
    thread = Checkpoints()
    thread.turn(thread.turn(None, None), None)
    assert result_of(to_regenerate(thread, "messages", None)).checkpoint_id == "3"


def test_a_history_that_was_pruned_is_an_error():
    thread = Checkpoints()
    thread.turn(thread.turn(None, "first"), "second")
    thread.states[:-1] = [None] * 5
    with pytest.raises(InvalidInputError, match="no longer has the checkpoint"):
        next(to_regenerate(thread, "messages", None))


def test_a_turn_whose_question_was_summarised_away_is_answered_from_that_question():
    thread = Checkpoints()
    state = thread.turn(thread.turn(None, "first"), "second")
    for number in range(2):
        summary = {
            "role": "user",
            "content": "",
            "id": f"s{number}",
            "additional_kwargs": {"lc_source": "summarization"},
        }
        state = thread.add(state, [summary, state["values"]["messages"][-1]])
    for message_id in (None, state["values"]["messages"][-1]["id"]):
        assert [m["id"] for m in result_of(to_regenerate(thread, "messages", message_id)).input["messages"]] == [
            "second"
        ]
