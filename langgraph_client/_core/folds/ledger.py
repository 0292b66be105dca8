"""The run's AI messages as readers have had them, and how a stored message is matched to one.

A stored message that readers have had in the same form is only marked as stored. If they had another form, that one is
withdrawn and the stored one follows. If they had none, it is published whole.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from langgraph_client._core.blocks import gist_of
from langgraph_client._core.codec import Json
from langgraph_client._core.events import UNSTAMPED, Namespace, is_within
from langgraph_client._core.folds.message import MessageRecord, steps_of
from langgraph_client._core.folds.replies import Replies, node_of
from langgraph_client._core.folds.scopes import Scopes, path_of


class Ledger:
    """Messages go by the keys of `keyed_messages`.

    Attributes:
        records: In the order in which readers get them.
        by_key: The latest form of each.
        unstored: Those that were streamed, and are in no conversation yet.
        was_resumed: The stream has been read over more than one connection, so tokens may be missing.
    """

    def __init__(self, scopes: Scopes, replies: Replies) -> None:
        self.records: list[MessageRecord] = []
        self.by_key: dict[object, MessageRecord] = {}
        self.unstored: list[MessageRecord] = []
        self.was_resumed = False
        self._scopes = scopes
        self._replies = replies
        self._step_began: dict[Namespace, int] = {}  # as a count of records

    def note_resumed(self) -> None:
        self.was_resumed = True

    def begin_step(self, namespace: Namespace) -> None:
        self._step_began[namespace] = len(self.records)

    def this_step(self, namespace: Namespace) -> list[MessageRecord]:
        return self.records[self._step_began.get(namespace, 0) :]

    def add_streamed(self, record: MessageRecord, *, is_tool_running: bool) -> None:
        record.is_aside = self._replies.is_aside(record.start, is_tool_running=is_tool_running)
        may_reply = self._replies.may_come_from(record.namespace, record.node, is_stored=False)
        record.is_reply = may_reply and not record.is_aside
        self.unstored.append(record)
        self._publish(record.id, record)

    def add_correction(self, namespace: Namespace, key: object, message: Json) -> None:
        """An earlier run's reply, which a person has changed."""
        record = self._whole(namespace, message, None)
        record.is_copy = True
        self._publish(key, record)
        self.note_stored(namespace, record)

    def mend(self, damaged: MessageRecord) -> None:
        """The thread protocol ends a message with its whole text, which can replace its deltas at once."""
        blocks = damaged.blocks()
        calls = [block for block in blocks if block.get("type") == "tool_call"]
        whole = self._resync(damaged.id, damaged, {"id": damaged.id, "content": blocks, "tool_calls": calls})
        whole.stored = None
        self.unstored.append(whole)

    def store(self, namespace: Namespace, key: object, message: Json, node: str | None = None) -> None:
        """The graph at `namespace` has `message` in its conversation."""
        record = self.by_key.get(key) or self.unstored_twin(namespace, message)
        if record and self._is_damaged(record, message):
            record = self._resync(key, record, message)
        elif record and record.status == "completed" and not record.says(message):
            record.withdraw("rewritten")
        if record in self.unstored:
            self.unstored.remove(record)
        if record and record.withdrawn == "unstored" and namespace and self._scopes[namespace].status != "started":
            return  # a late catch-up has found it in its own subgraph, which does not make it a reply again
        if record is None or record.withdrawn or self._proves_a_reply(namespace, record):
            record = self._publish_stored(namespace, key, message, node, record)
        self.by_key[key] = record
        record.stored = message
        self.note_stored(namespace, record)

    def note_stored(self, namespace: Namespace, record: MessageRecord) -> None:
        if not namespace:
            self._replies.arrive(record)

    def after(self, record: MessageRecord) -> Iterator[MessageRecord]:
        return takewhile(lambda other: other is not record, reversed(self.records))

    def is_followed(self, record: MessageRecord) -> bool:
        """Whether its graph has stored a later reply."""
        return any(other.stored and other.namespace == record.namespace for other in self.after(record))

    def has_taken_back(self, message_id: str | None, message: Json) -> bool:
        """Whether readers have had this form of a message, and have seen a node remove or rewrite it."""
        forms = (record for record in self.records if record.id == message_id)
        return any(record.withdrawn in ("removed", "rewritten") and record.says(message) for record in forms)

    def written_within(self, namespace: Namespace, key: object) -> MessageRecord | None:
        """A subgraph may trim its own copy of the conversation, so it cannot take back its parent's reply."""
        record = self.by_key.get(key)
        return record if record and is_within(path_of(record.namespace), path_of(namespace)) else None

    def unstored_twin(self, namespace: Namespace, message: Json) -> MessageRecord | None:
        """The streamed message that a node has wrapped anew, under another id."""
        own = (record for record in reversed(self.unstored) if path_of(record.namespace) == path_of(namespace))
        return next((record for record in own if record.stands_for(message)), None)

    def _publish_stored(
        self, namespace: Namespace, key: object, message: Json, node: str | None, earlier: MessageRecord | None
    ) -> MessageRecord:
        """A message that readers have not had in its stored form. `earlier` is a form that they have had."""
        original = None if earlier else self._subgraphs_twin(namespace, message)
        source = earlier or original or self._withdrawn_twin(message)
        record = self._whole(namespace, message, node)
        record.is_copy = source is not None and record.usage in (None, source.usage)
        if earlier and earlier.is_reply and not self._scopes.is_in_tool(namespace):
            record.is_reply = True  # whichever node rewrote it
        elif earlier and earlier.withdrawn and not earlier.is_reply:
            record.is_reply &= self._proves_a_reply(namespace, earlier)
        if original and (original.is_reply or not record.is_reply):
            record.original = original
            record.is_reply = original.is_reply
        if source and source.withdrawn == "unstored" and source.says(message):
            record.replaces = source
        elif source is None:
            record.replaces = self._broken_twin(namespace, message)
        self._publish(key, record)
        return record

    def _proves_a_reply(self, namespace: Namespace, record: MessageRecord) -> bool:
        """Whether a call that was taken for no reply is one after all, now that this graph has stored it."""
        below = path_of(record.namespace)[len(path_of(namespace)) :]
        node = node_of(below[0]) if below else record.node
        return not record.is_reply and self._replies.may_come_from(namespace, node, is_stored=True)

    def _is_damaged(self, record: MessageRecord, message: Json) -> bool:
        """Only a message's first stored form can show that. A later one that differs was edited by a node."""
        if record.was_taken_for_dead and not record.stored:
            return True  # it was stored, so it did not break off: the stream lost its end
        if record.stored or record.withdrawn:
            return record.withdrawn == "resynced"
        return record.status != "completed" or record.is_damaged_form_of(message, was_resumed=self.was_resumed)

    def _resync(self, key: object, damaged: MessageRecord, message: Json) -> MessageRecord:
        # A token that comes after its message's end begins a second record with the same id.
        others = [record for record in self.unstored if record is not damaged and record.id == damaged.id]
        parts = [*(record for record in others if record.is_damaged_form_of(message, was_resumed=True)), damaged]
        for part in parts:
            part.withdraw("resynced")
            part.is_copy = True  # so that the call's usage counts once
        self.unstored = [record for record in self.unstored if record not in parts]
        record = self._whole(damaged.namespace, message, damaged.node)
        record.take_place_of(damaged)
        self._publish(key, record)
        return record

    def _withdrawn_twin(self, message: Json) -> MessageRecord | None:
        """A draft that waited under another key of the state, say."""
        drafts = (record for record in reversed(self.unstored) if record.withdrawn == "unstored")
        return next((record for record in drafts if record.says(message)), None)

    def _broken_twin(self, namespace: Namespace, message: Json) -> MessageRecord | None:
        """The last streamed message, if the stream may have lost its end, and its node has wrapped it anew."""
        last = next((record for record in reversed(self.unstored) if record.namespace == namespace), None)
        if last and last.status != "completed" and gist_of(message).text.startswith("".join(last.text)):
            return None if any(other.is_streamed for other in self.after(last)) else last
        return None

    def _subgraphs_twin(self, namespace: Namespace, message: Json) -> MessageRecord | None:
        """A subgraph's reply that its parent's node has passed on under another id."""
        recent = reversed(self.this_step(namespace))
        below = (record for record in recent if is_within(path_of(record.namespace)[:-1], path_of(namespace)))
        return next((record for record in below if record.namespace != namespace and record.stands_for(message)), None)

    def _whole(self, namespace: Namespace, message: Json, node: str | None) -> MessageRecord:
        start, rest = steps_of(message, node, lambda: (UNSTAMPED, 0, namespace))
        record = MessageRecord(start, self._scopes.journal)
        for step in rest:
            record.apply(step)
        record.stored = message
        record.is_reply = self._replies.may_come_from(namespace, node, is_stored=True)
        return record

    def _publish(self, key: object, record: MessageRecord) -> None:
        self.by_key[key] = record
        self.records.append(record)
        is_subagents = self._scopes.is_in_tool(record.namespace) and not record.is_aside
        record.is_internal = not (record.is_reply or is_subagents)
        if record.is_reply:
            self._replies.add(record)
        self._scopes[record.namespace].note_last_reply(None)
        self._scopes.publish("messages", record.namespace, record, is_repeat=record.original is not None)
