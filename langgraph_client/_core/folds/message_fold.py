"""From `messages` events and states to a record of each reply. What a reader ends up with is what was stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import takewhile
from typing import Any

from langgraph_client._core.blocks import gist_of
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import UNSTAMPED, BlockDelta, MessageEvent, MessageStarted, Namespace, is_within
from langgraph_client._core.folds.conversation import Change, Conversation, replies_in
from langgraph_client._core.folds.message import MessageRecord, MessageStatus, steps_of
from langgraph_client._core.folds.open_messages import OpenMessages
from langgraph_client._core.folds.replies import Replies, node_of
from langgraph_client._core.folds.scopes import Scopes, path_of
from langgraph_client._core.states import conversation_in, keyed_messages, messages_in


class MessageFold:
    """Messages go by the keys of `keyed_messages`.

    Attributes:
        records: Each AI message, in the order in which readers get them.
        was_resumed: The stream has been read over more than one connection, so tokens may be missing.
    """

    def __init__(self, scopes: Scopes, replies: Replies, messages_key: str, earlier_states: Iterable[Any]) -> None:
        self.records: list[MessageRecord] = []
        self.was_resumed = False
        self._scopes = scopes
        self._replies = replies
        self._messages_key = messages_key
        self._open: dict[Namespace, OpenMessages] = {}
        self._conversations: dict[Namespace, Conversation] = {}
        self._by_key: dict[object, MessageRecord] = {}
        self._unstored: list[MessageRecord] = []  # streamed, and in no conversation yet
        self._step_began: dict[Namespace, int] = {}  # as a count of records
        self._returned: set[object] = set()  # the ids of messages that a node returned, under whatever key
        self._written: set[object] | None = None  # the keys of the replies that root nodes wrote, if the wire says
        self._earlier: set[object] = set()  # the keys of messages that this run did not write
        for state in earlier_states:
            self._note_earlier(conversation_in(state, messages_key) or [])

    def start(self, event: MessageStarted, *, is_tool_running: bool = False) -> None:
        record = MessageRecord(event, self._scopes.journal)
        messages = self._open.setdefault(event.namespace, OpenMessages())
        is_next_step = all(None not in (other.step, event.step) and other.step != event.step for other in messages.open)
        if is_next_step and event.namespace not in self._conversations:  # no state will say that these broke off
            for unfinished in messages.drain():
                unfinished.withdraw("retried")
        messages.start(record)
        # Other roles' messages are opened too, so that their deltas go to no reply. So is one that was rebuilt already.
        known = self._by_key.get(record.id)
        is_rebuilt = known is not None and known.events[-1].origin is UNSTAMPED and not known.withdrawn
        is_old = record.id in self._earlier and not event.is_inferred  # chunks are new, whatever id they have
        if event.role not in ("ai", "assistant") or is_old or is_rebuilt:
            return
        if not event.is_model_call:
            self._returned.add(record.id)
            return
        record.is_aside = self._replies.is_aside(event, is_tool_running=is_tool_running)
        may_reply = self._replies.may_come_from(record.namespace, record.node, is_stored=False)
        record.is_reply = may_reply and not record.is_aside
        self._unstored.append(record)
        self._publish(record.id, record)

    def take(self, event: MessageEvent) -> None:
        if type(event) is MessageStarted:
            self.start(event)
            return
        messages = self._open.get(event.namespace)
        record = messages.take(event) if messages else None
        if record is None:
            self._revive(event)
        elif record.withdrawn == "resynced" and self._by_key.get(record.id) is record:
            blocks = record.blocks()  # the thread protocol ends a message with its whole text
            calls = [block for block in blocks if block.get("type") == "tool_call"]
            whole = self._resync(record.id, record, {"id": record.id, "content": blocks, "tool_calls": calls})
            whole.stored = None
            self._unstored.append(whole)

    def take_delta(self, delta: BlockDelta) -> None:
        """As `take`, and cheaper while one message is open."""
        messages = self._open.get(delta.namespace)
        record = messages and messages.sole
        if record and delta.message_id in (None, record.id):
            record.apply(delta)
        else:
            self.take(delta)

    def take_state(self, namespace: Namespace, state: Any, *, step_is_over: bool, is_live: bool = True) -> None:
        """`is_live`: it came in order with the messages. A state from a checkpoint may be older than the open ones."""
        if (messages := self._open.get(namespace)) and messages.open:
            stored = {key: message for key, kind, message in messages_in(state) if kind == "ai"}
            messages.match(stored)
            messages.finish_stored(stored)
            for unfinished in messages.drain() if step_is_over and is_live else ():
                unfinished.withdraw("retried")
        items = conversation_in(state, self._messages_key)
        if namespace not in self._conversations:
            self._conversations[namespace] = Conversation(items or [])
            self._note_earlier(items or [])
            for key, message in replies_in(items or []).items() if self._unstored else ():
                record = self._by_key.get(key)
                if record in self._unstored and record.namespace == namespace:  # the graph's real first state was lost
                    self._take_reply(namespace, key, message)
        elif items is not None:
            change = self._conversations[namespace].advance(items, step_is_over=step_is_over)
            self._take_change(namespace, change)
            last = self._by_key.get(next(reversed(change.added), None))
            if last and last.namespace == namespace and not is_live:
                self._scopes[namespace].last_stored = [last]
        self._step_began[namespace] = len(self.records)
        if not namespace:
            self._note_root_state(state)

    def end_task(self, namespace: Namespace, task_id: str, writes: Any) -> None:
        """A task that leaves the conversation alone may bring no state, and none is needed to judge its calls."""
        if not isinstance(writes, dict) or not self._has_conversation(namespace):
            return
        if not any(key == self._messages_key or key.startswith("__") for key in writes):  # `__root__`, `__return__`
            self._withdraw_unstored(lambda record: f":{task_id}" in (record.task or ""))

    def end_step(self, namespace: Namespace) -> None:
        """A run that is resumed repeats its last state, so a subgraph's replies are due only once it has ended."""
        if not namespace:
            self._withdraw_unstored(lambda record: self._has_returned(record.namespace))
        elif self._has_conversation(namespace):
            self._withdraw_unstored(lambda record: record.namespace == namespace and not record.stored)

    def end_run(self) -> None:
        self._withdraw_unstored(lambda record: True)

    def take_writes(self, namespace: Namespace, node: str, writes: Any) -> None:
        """What one node returned. It is known before the step's state is, and says who wrote which message."""
        items = conversation_in(writes, self._messages_key) or []
        if not any(item.get("type") == "remove" for item in dicts_in(items)):  # only the state shows what that does
            for key, _, message in keyed_messages(items):
                is_reissued = len(items) == 1 and not namespace and self._is_last_turns(key)
                if (key in self._returned or is_reissued) and key not in self._by_key:
                    self._take_reply(namespace, key, message, node)
        if namespace not in self._conversations:
            self._take_writes_as_state(namespace, node, items)
        if not namespace:
            written = [key for key in replies_in(items) if key in self._by_key]
            self._written = self._written or set()
            self._written.update(written)
            for key in written:
                self._replies.arrive(self._by_key[key])
        for key, _, _ in messages_in(writes):
            if record := self._by_key.get(key):
                record.node = record.node or node

    def accounts_for(self, state: Any, before: Any) -> bool:
        """Whether the replies that were read are exactly those that a run added to the state `before`."""
        replies = self._replies_in(state)
        known = self._by_key.keys() | self._earlier | self._replies_in(before).keys()
        if self._written is not None:
            return self._written <= replies.keys() <= known
        last = next((record for record in reversed(self.records) if not record.namespace), None)
        return replies.keys() <= known and (last is None or last.id in replies)

    def take_stored(self, state: Any) -> None:
        """The thread's state after the run, which has the fields that the thread protocol trims."""
        for key, _, message in keyed_messages(conversation_in(state, self._messages_key) or []):
            if (record := self._by_key.get(key)) and (record.stored or record.stands_for(message)):
                record.stored = message
                record.usage = record.usage or as_dict(message.get("usage_metadata")) or None
                self._replies.arrive(record)  # a message that was mended has arrived out of turn

    def disagrees_with(self, state: Any) -> bool:
        """Whether a reply that was read has other text or calls in a stored state."""
        pairs = ((self._by_key.get(key), message) for key, message in self._replies_in(state).items())
        return any(record and not record.says(message) for record, message in pairs)

    def is_since_pause(self, message: Any) -> bool:
        """Whether the run goes on from a known conversation, which did not have this message."""
        keys = {key for key, _, _ in keyed_messages([message])}
        return bool(self._earlier) and keys.isdisjoint(self._earlier) and keys.isdisjoint(self._by_key)

    def unstored_texts(self) -> dict[str, str]:
        """By id, the replies that a stop has kept out of the conversation: the last of each node that was running."""
        root = self._conversations.get(())
        last = {}
        for record in self._unstored:
            own = self._conversations.get(record.namespace)
            is_in_conversation = not record.namespace or (root and own and own.carries_on(root))
            is_cut = record.status != "completed" or record in self._this_step(record.namespace)
            if record.is_reply and is_in_conversation and is_cut:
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
            unfinished += [message for message in self._open.pop(namespace).drain() if not message.sealed]
        for message in unfinished:
            message.end(status, error)
        return unfinished

    def _withdraw_unstored(self, is_due: Callable[[MessageRecord], object]) -> None:
        """In a graph with no conversation there is nowhere to store a reply, so the root's stand."""
        due = self._replies.pending(is_due)
        root = self._conversations.get(())
        stored = root.replies() if root and due else {}
        for record in due:
            is_stored = record.id in stored and record.says(stored[record.id])  # the state was unchanged, or the first
            if is_stored or (root and root.has_pair("".join(record.text))):
                self._replies.arrive(record)
            elif self._replies.has_conversation or (root and record.namespace):
                record.withdraw("unstored")

    def _is_last_turns(self, key: object) -> bool:
        """A node that gives each turn's reply one id replaces the last, perhaps with the same text."""
        return () in self._conversations and self._conversations[()].last_turn_had(key)

    def _has_returned(self, namespace: Namespace) -> bool:
        return not namespace or self._scopes[namespace[:1]].status != "started"

    def _has_conversation(self, namespace: Namespace) -> bool:
        return namespace in self._conversations and self._conversations[namespace].has_messages

    def _note_root_state(self, state: Any) -> None:
        root = self._conversations[()]
        results = {} if as_dict(state).get("structured_response") is not None else root.closing_results()
        self._replies.has_conversation = root.has_messages
        self._replies.direct_result = "\n\n".join(text for key, text in results.items() if key not in self._earlier)

    def _revive(self, event: MessageEvent) -> None:
        """A message that was taken for dead goes on. Its readers have left, so it comes again from its start."""
        dead = self._by_key.get(event.message_id) if event.message_id else None
        if dead and dead.withdrawn == "retried" and dead.status == "abandoned":
            for step in (*dead.events, event):
                self.take(step)
            self._by_key[event.message_id].replaces = dead

    def _take_writes_as_state(self, namespace: Namespace, node: str, items: list[Any]) -> None:
        """With no states, writes are all that ends a step. As in a state, only the latest reply can be taken back."""
        if messages := self._open.get(namespace):
            messages.finish_stored(replies_in(items))
        removed = [item.get("id") for item in dicts_in(items) if item.get("type") == "remove"]
        if self.records and self.records[-1].namespace == namespace and removed == [self.records[-1].id]:
            self.records[-1].withdraw("removed")
        for key, message in replies_in(items).items():
            record = self._by_key.get(key)
            if record and record.status == "completed" and (not record.stored or record is self.records[-1]):
                self._take_reply(namespace, key, message, node)
        self._step_began[namespace] = len(self.records)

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
            if self._written_within(namespace, key) or self._unstored_twin(namespace, after):
                self._take_reply(namespace, key, after)
            elif key not in self._by_key and gist_of(before).text != gist_of(after).text:
                # An earlier run's reply, which a person may have corrected.
                corrected = self._whole(namespace, after, None)
                corrected.is_copy = True
                self._publish(key, corrected)
                self._note_stored(namespace, corrected)
        last = next(reversed(change.added), None)
        for key, message in change.added.items():
            # What a subgraph hands up has been stored there, and only its last reply can yet be taken back.
            known = self._by_key.get(key)
            is_stored = known and known.stored and known.is_reply and not known.withdrawn
            if known and is_stored and (key != last or self._is_followed(known)):
                self._note_stored(namespace, known)
            elif key not in self._earlier or (key == last and self._conversations[namespace].has_twice(key)):
                self._take_reply(namespace, key, message)

    def _is_followed(self, record: MessageRecord) -> bool:
        """Whether its graph has stored a later reply."""
        later = takewhile(lambda other: other is not record, reversed(self.records))
        return any(other.stored and other.namespace == record.namespace for other in later)

    def _written_within(self, namespace: Namespace, key: object) -> MessageRecord | None:
        """A subgraph may trim its own copy of the conversation, so it cannot take back its parent's reply."""
        record = self._by_key.get(key)
        return record if record and is_within(path_of(record.namespace), path_of(namespace)) else None

    def _take_reply(self, namespace: Namespace, key: object, message: Json, node: str | None = None) -> None:
        record = self._by_key.get(key) or self._unstored_twin(namespace, message)
        if record and self._is_damaged(record, message):
            record = self._resync(key, record, message)
        elif record and record.status == "completed" and not record.says(message):
            record.withdraw("rewritten")
        if record in self._unstored:
            self._unstored.remove(record)
        if record is None or record.withdrawn or self._proves_a_reply(namespace, record):
            record = self._publish_stored(namespace, key, message, node, record)
        self._by_key[key] = record
        record.stored = message
        self._note_stored(namespace, record)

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
            record.is_reply = record.is_reply and self._proves_a_reply(namespace, earlier)
        if original and (original.is_reply or not record.is_reply):
            record.original = original
            record.is_reply = original.is_reply
        if source and source.withdrawn == "unstored" and source.says(message):
            record.replaces = source
        self._publish(key, record)
        return record

    def _proves_a_reply(self, namespace: Namespace, record: MessageRecord) -> bool:
        """Whether a call that was taken for none is a reply after all, now that this graph has stored it."""
        below = path_of(record.namespace)[len(path_of(namespace)) :]
        node = node_of(below[0]) if below else record.node
        return not record.is_reply and self._replies.may_come_from(namespace, node, is_stored=True)

    def _note_stored(self, namespace: Namespace, record: MessageRecord) -> None:
        if not namespace:
            self._replies.arrive(record)

    def _withdrawn_twin(self, message: Json) -> MessageRecord | None:
        """A draft that waited under another key of the state, say."""
        drafts = (record for record in reversed(self._unstored) if record.withdrawn == "unstored")
        return next((record for record in drafts if record.says(message)), None)

    def _is_damaged(self, record: MessageRecord, message: Json) -> bool:
        """Only a message's first stored form can show that. A later one that differs was edited by a node."""
        if record.stored or record.withdrawn:
            return record.withdrawn == "resynced"
        return record.status != "completed" or record.is_damaged_form_of(message, was_resumed=self.was_resumed)

    def _resync(self, key: object, damaged: MessageRecord, message: Json) -> MessageRecord:
        # A token that comes after its message's end begins a second record with the same id.
        others = [record for record in self._unstored if record is not damaged and record.id == damaged.id]
        for part in (*(record for record in others if record.is_damaged_form_of(message, was_resumed=True)), damaged):
            part.withdraw("resynced")
            part.is_copy = True  # so that the call's usage counts once
            if part in self._unstored:
                self._unstored.remove(part)
        record = self._whole(damaged.namespace, message, damaged.node)
        record.replaces = damaged
        record.is_reply = damaged.is_reply
        record.is_aside = damaged.is_aside
        record.usage = record.usage or damaged.usage
        record.metadata = damaged.metadata | record.metadata
        self._publish(key, record)
        return record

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
        record.is_reply = self._replies.may_come_from(namespace, node, is_stored=True)
        return record

    def _publish(self, key: object, record: MessageRecord) -> None:
        self._by_key[key] = record
        self.records.append(record)
        is_subagents = self._scopes.is_in_tool(record.namespace) and not record.is_aside
        record.is_internal = not (record.is_reply or is_subagents)
        if record.is_reply:
            self._replies.add(record)
        self._scopes[record.namespace].last_stored = []
        self._scopes.publish("messages", record.namespace, record, is_repeat=record.original is not None)
