"""From `messages` events and states to a record of each reply. What a reader ends up with is what was stored."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from langgraph_client._core.blocks import gist_of
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import (
    UNSTAMPED,
    BlockDelta,
    MessageEvent,
    MessageStarted,
    Namespace,
    is_within,
    time_of,
)
from langgraph_client._core.folds.attribution import OpenMessages
from langgraph_client._core.folds.conversation import Change, Conversation, replies_in
from langgraph_client._core.folds.message import MessageRecord, MessageStatus, steps_of
from langgraph_client._core.folds.scopes import Scopes, path_of
from langgraph_client._core.folds.tokens import Tokens, unpacked
from langgraph_client._core.states import conversation_in, keyed_messages, kind_of, messages_in


class MessageFold:
    def __init__(self, scopes: Scopes, messages_key: str, earlier_states: Iterable[Any]) -> None:
        self.records: list[MessageRecord] = []
        self._scopes, self._messages_key = scopes, messages_key
        self._open: dict[Namespace, OpenMessages] = {}
        self._conversations: dict[Namespace, Conversation] = {}
        self._by_key: dict[object, MessageRecord] = {}
        self._unstored: list[MessageRecord] = []  # streamed, and in no conversation yet
        self._step_began: dict[Namespace, int] = {}  # as a count of records
        self._returned: set[object] = set()  # the ids of messages that a node returned, under whatever key
        self._earlier: set[object] = set()  # the keys of messages that this run did not write
        self._states_came_late = False
        self._has_taken_ends = False
        for state in earlier_states:
            self._note_earlier(conversation_in(state, messages_key) or [])

    def take(self, event: MessageEvent) -> None:
        if type(event) is MessageStarted:
            self._start(event)
        elif not ((messages := self._open.get(event.namespace)) and messages.take(event)):
            self._revive(event)

    def take_delta(self, delta: BlockDelta) -> BlockDelta:
        """As `take`, and cheaper for text while one message is open. Gives what to keep for it."""
        record = messages.sole if (messages := self._open.get(delta.namespace)) else None
        if record is None or delta.message_id not in (None, record.id) or delta.field != "text":
            self.take(delta)
            return delta
        row = record.events[-1]
        if not (type(row) is Tokens and row.add(delta)):
            row = Tokens.first_of(delta, record.text)
        record.text.append(delta.piece)  # first, since a reader on another thread may unpack the row at once
        record.events.append(row)
        self._scopes.journal.append(record)
        return row

    def sole_in(self, namespace: Namespace) -> MessageRecord | None:
        return messages.sole if (messages := self._open.get(namespace)) else None

    def take_state(self, namespace: Namespace, state: Any, *, step_is_over: bool) -> None:
        if self._has_taken_ends and not namespace:
            return
        if (messages := self._open.get(namespace)) and messages.open:
            stored = {key: message for key, kind, message in messages_in(state) if kind == "ai"}
            # A state that is fetched late is from before the open messages, and none of their events come with it.
            is_theirs = messages.has_grown() and namespace in self._conversations
            messages.match(stored)
            for unfinished in messages.drain(stored) if step_is_over and is_theirs else ():
                unfinished.withdraw("retried")
        items = conversation_in(state, self._messages_key)
        if namespace not in self._conversations:
            self._conversations[namespace] = Conversation(items or [])
            self._note_earlier(items or [])
            self._states_came_late |= bool(self.records) and not namespace
        elif items is not None:
            self._take_change(namespace, self._conversations[namespace].advance(items, step_is_over=step_is_over))
        self._step_began[namespace] = len(self.records)

    def take_late_state(self, state: Any, at: int) -> None:
        """One of the root graph's that was left out, and says nothing of the messages that began `at` or after it."""
        if self._has_taken_ends:
            return
        began, self._states_came_late = self._step_began.get((), 0), True
        while began < len(self.records) and time_of(self.records[began].events[0]) < at:
            began += 1
        if (items := conversation_in(state, self._messages_key)) is not None:
            self._take_change((), self._conversations[()].advance(items, step_is_over=True))
        self._step_began[()] = began

    def only_adds(self, node: str, writes: Any) -> bool:
        """Whether a root node that has ended left nothing for a state to tell: no message dead, changed or removed."""
        items, messages = conversation_in(writes, self._messages_key) or [], self._open.get(())
        is_dead = messages and any(record.node in (node, None) for record in messages.open)
        is_changed = any(
            key in self._by_key and not self._by_key[key].says(item) for key, _, item in keyed_messages(items)
        )
        return not (is_dead or is_changed) and all(map(kind_of, dicts_in(items)))

    def take_writes(self, namespace: Namespace, node: str, writes: Any) -> None:
        """What one node returned. It is known before the step's state is, and says who wrote which message."""
        items = conversation_in(writes, self._messages_key) or []
        if not any(item.get("type") == "remove" for item in dicts_in(items)):  # only the state shows what that does
            for key, _, message in keyed_messages(items):
                if key in self._returned and key not in self._by_key:
                    self._take_reply(namespace, key, message, node)
        for key, _, _ in messages_in(writes):
            if record := self._by_key.get(key):
                record.node = record.node or node

    @property
    def is_unsure(self) -> bool:
        return any(messages.is_unsure for messages in self._open.values())

    def ends_as(self, state: Any) -> bool:
        """Whether nothing is unfinished, and a stored state still has the root graph's last message as it came."""
        last = next((record for record in reversed(self.records) if not record.namespace), None)
        is_kept = last is None or any(map(last.stands_for, reversed(self._replies_in(state).values())))
        return is_kept and not self.is_busy(())

    def lacks_replies_of(self, state: Any) -> bool:
        return not self._replies_in(state).keys() <= self._by_key.keys() | self._earlier

    def take_ends(self, first: Any, last: Any) -> None:
        """A run's first and last states, in place of them all."""
        if () not in self._conversations:
            self.take_state((), first, step_is_over=True)
        self._states_came_late |= bool(self.records)
        self.take_state((), last, step_is_over=True)
        self._has_taken_ends = True

    def take_stored(self, state: Any) -> None:
        """The thread's state after the run, which has the fields that the thread protocol trims."""
        for key, _, message in keyed_messages(conversation_in(state, self._messages_key) or []):
            if (record := self._by_key.get(key)) and (record.stored or record.stands_for(message)):
                record.stored = message
                record.usage = record.usage or as_dict(message.get("usage_metadata")) or None

    def unstored_texts(self) -> dict[str, str]:
        """By id, the replies that a stop has kept out of the conversation: the last of each node that was running."""
        root, last = self._conversations.get(()), {}
        for record in self._unstored:
            own = self._conversations.get(record.namespace)
            is_in_conversation = not record.namespace or (root and own and own.carries_on(root))
            is_cut = record.status != "completed" or (own and record in self._this_step(record.namespace))
            if is_in_conversation and is_cut:
                last[record.namespace, record.node] = record
        return {record.id: "".join(record.text) for record in last.values() if record.id and not record.withdrawn}

    def retry(self, under: Namespace) -> None:
        """A step that failed is being run again, so what it wrote will be written anew."""
        self.end(under, "abandoned", None)
        for record in self._unstored:
            if is_within(record.namespace, under) and record in self._this_step(record.namespace):
                record.withdraw("retried")

    def is_busy(self, under: Namespace) -> bool:
        return any(messages.open for namespace, messages in self._open.items() if is_within(namespace, under))

    def end(self, under: Namespace, status: MessageStatus, error: Exception | None) -> list[MessageRecord]:
        """Gives the messages that never finished."""
        unfinished = []
        for namespace in [namespace for namespace in self._open if is_within(namespace, under)]:
            unfinished += self._open.pop(namespace).drain({})
        for message in unfinished:
            message.end(status, error)
        return unfinished

    def _start(self, event: MessageStarted) -> MessageRecord:
        record = MessageRecord(event, self._scopes.journal)
        self._open.setdefault(event.namespace, OpenMessages()).start(record)
        # The others are followed too, so that their deltas go to no reply.
        if event.role in ("ai", "assistant") and record.id not in self._earlier:
            if event.is_model_call:
                self._unstored.append(record)
                self._publish(record.id, record)
            else:
                self._returned.add(record.id)
        return record

    def _revive(self, event: MessageEvent) -> None:
        """A message that was taken for dead goes on. Its readers have left, so it comes again from its start."""
        dead = self._by_key.get(event.message_id) if event.message_id else None
        if dead and dead.withdrawn == "retried" and dead.status == "abandoned":
            for step in (*unpacked(dead.events), event):
                self.take(step)

    def _replies_in(self, state: Any) -> dict[object, Json]:
        return replies_in(conversation_in(state, self._messages_key) or [])

    def _note_earlier(self, items: list[Any]) -> None:
        self._earlier |= {key for key, _, _ in keyed_messages(items)} - self._by_key.keys()

    def _take_change(self, namespace: Namespace, change: Change) -> None:
        for key in change.removed:
            if record := self._written_within(namespace, key):
                if any(map(record.says, change.added.values())):  # it was only wrapped anew
                    self._unstored.append(record)
                else:
                    record.withdraw("rewritten" if change.added else "removed")
        for key, (before, after) in change.edited.items():
            if self._written_within(namespace, key):
                self._take_reply(namespace, key, after)
            elif key not in self._by_key and gist_of(before).text != gist_of(after).text:
                # An earlier run's reply, which a person may have corrected.
                corrected = self._whole(namespace, after, None)
                corrected.is_copy = True
                self._publish(key, corrected)
        last = next(reversed(change.added), None)
        for key, message in change.added.items():
            # What a subgraph hands up has been stored there, and only its last reply can yet be taken back.
            is_settled = key != last and key in self._by_key and self._by_key[key].stored
            if key not in self._earlier and not is_settled:
                self._take_reply(namespace, key, message)
        if self._states_came_late and (record := self._by_key.get(last)) and record.namespace == namespace:
            self._scopes[namespace].last_stored = [record]

    def _written_within(self, namespace: Namespace, key: object) -> MessageRecord | None:
        """A subgraph may trim its own copy of the conversation, so it cannot take back its parent's reply."""
        record = self._by_key.get(key)
        return record if record and is_within(path_of(record.namespace), path_of(namespace)) else None

    def _take_reply(self, namespace: Namespace, key: object, message: Json, node: str | None = None) -> None:
        record = self._by_key.get(key) or self._unstored_twin(namespace, message)
        if record and record.status == "completed" and not record.says(message):
            record.withdraw("rewritten")
        if record is None or record.withdrawn:
            original = None if record else self._subgraphs_twin(namespace, message)
            source, record = record or original, self._whole(namespace, message, node)
            record.original = original
            record.is_copy = source is not None and record.usage in (None, source.usage)
            self._publish(key, record)
        if record in self._unstored:
            self._unstored.remove(record)
        self._by_key[key], record.stored = record, message

    def _unstored_twin(self, namespace: Namespace, message: Json) -> MessageRecord | None:
        own = (record for record in reversed(self._unstored) if path_of(record.namespace) == path_of(namespace))
        return next((record for record in own if record.stands_for(message)), None)

    def _subgraphs_twin(self, namespace: Namespace, message: Json) -> MessageRecord | None:
        recent = reversed(self._this_step(namespace))
        below = (record for record in recent if is_within(path_of(record.namespace)[:-1], path_of(namespace)))
        return next((record for record in below if record.namespace != namespace and record.stands_for(message)), None)

    def _this_step(self, namespace: Namespace) -> list[MessageRecord]:
        return self.records[self._step_began.get(namespace, 0) :]

    def _whole(self, namespace: Namespace, message: Json, node: str | None) -> MessageRecord:
        start, rest = steps_of(message, node, lambda: (UNSTAMPED, 0, namespace))
        record = MessageRecord(start, self._scopes.journal)
        for step in rest:
            record.apply(step)
        record.stored = message
        return record

    def _publish(self, key: object, record: MessageRecord) -> None:
        self._by_key[key] = record
        self.records.append(record)
        self._scopes[record.namespace].last_stored = []
        self._scopes.publish("messages", record.namespace, record, is_repeat=record.original is not None)
