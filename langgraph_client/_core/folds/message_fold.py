"""From `messages` events and states to a record of each reply. What a reader ends up with is what was stored."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from langgraph_client._core.blocks import gist_of
from langgraph_client._core.codec import Json, as_dict, dicts_in
from langgraph_client._core.events import UNSTAMPED, BlockDelta, MessageEvent, MessageStarted, Namespace, is_within
from langgraph_client._core.folds.conversation import Change, Conversation, replies_in
from langgraph_client._core.folds.ledger import Ledger
from langgraph_client._core.folds.message import MessageRecord, MessageStatus
from langgraph_client._core.folds.open_messages import OpenMessages, may_be_retry_of
from langgraph_client._core.folds.replies import Replies
from langgraph_client._core.folds.scopes import Scopes
from langgraph_client._core.states import conversation_in, is_prefix, keyed_messages, messages_in


class MessageFold:
    """Messages go by the keys of `keyed_messages`."""

    def __init__(
        self, scopes: Scopes, replies: Replies, ledger: Ledger, messages_key: str, earlier_states: Iterable[Any]
    ) -> None:
        self.records = ledger.records
        self._follows_user = False
        self._ledger = ledger
        self._scopes = scopes
        self._replies = replies
        self._messages_key = messages_key
        self._open: dict[Namespace, OpenMessages] = {}
        self._conversations: dict[Namespace, Conversation] = {}
        self._returned: set[object] = set()  # the ids of messages that a node returned, under whatever key
        self._written: set[object] | None = None  # the keys of the replies that root nodes wrote, if the wire says
        self._earlier: set[object] = set()  # the keys of messages that this run did not write
        for state in earlier_states:
            self._note_earlier(conversation_in(state, messages_key) or [])

    def expect(self, *, follows_user: bool) -> None:
        """`follows_user`: the run's input ends with a user's message, so the run resumes nothing."""
        self._follows_user = follows_user

    def start(self, event: MessageStarted, *, is_tool_running: bool) -> None:
        record = MessageRecord(event, self._scopes.journal)
        messages = self._open.setdefault(event.namespace, OpenMessages())
        is_next_step = event.step is not None and all(
            other.start.step not in (None, event.step) for other in messages.open
        )
        if is_next_step and event.namespace not in self._conversations:  # no state will say that these broke off
            for unfinished in messages.drain():
                unfinished.withdraw("retried")
        messages.start(record)
        # Other roles' messages are opened too, so that their deltas go to no reply. So is one that was rebuilt already.
        known = self._ledger.by_key.get(record.id)
        is_rebuilt = known is not None and known.events[-1].origin is UNSTAMPED and not known.withdrawn
        is_old = record.id in self._earlier and not event.is_inferred  # chunks are new, whatever id they have
        if event.role not in ("ai", "assistant") or is_old or is_rebuilt:
            return
        if not event.is_model_call:
            self._returned.add(record.id)
            return
        self._ledger.add_streamed(record, is_tool_running=is_tool_running)

    def take(self, event: MessageEvent) -> None:
        """Any event of a message but its start."""
        messages = self._open.get(event.namespace)
        record = messages.take(event) if messages else None
        if record is None:
            self._revive(event)
        elif record.withdrawn == "resynced" and self._ledger.by_key.get(record.id) is record:
            self._ledger.mend(record)

    def take_delta(self, delta: BlockDelta) -> None:
        """The same as `take`, and cheaper while only one message is open."""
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
            self._note_earlier(self._inherited(namespace, items or []))
            for key, message in replies_in(items or []).items() if self._ledger.unstored else ():
                record = self._ledger.by_key.get(key)
                if record in self._ledger.unstored and record.namespace == namespace:
                    self._ledger.store(namespace, key, message)  # the graph's real first state was lost
        elif items is not None:
            change = self._conversations[namespace].advance(items, step_is_over=step_is_over)
            self._take_change(namespace, change, is_live=is_live)
            last = self._ledger.by_key.get(next(reversed(change.added), None))
            if last and last.namespace == namespace and not is_live:
                self._scopes[namespace].note_last_reply(last)
        self._ledger.begin_step(namespace)
        if not namespace:
            self._note_root_state(state)

    def end_task(self, namespace: Namespace, task_id: str, writes: Any) -> None:
        """A task that leaves the conversation alone may bring no state, and none is needed to judge its calls."""
        if not isinstance(writes, dict) or not self._has_conversation(namespace):
            return
        if not any(key == self._messages_key or key.startswith("__") for key in writes):  # `__root__`, `__return__`
            self._withdraw_unstored(lambda record: f":{task_id}" in (record.start.task or ""))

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
            for key, kind, message in keyed_messages(items):
                is_reissued = len(items) == 1 and not namespace and self._is_last_turns(key, message)
                if (key in self._returned or (is_reissued and kind == "ai")) and key not in self._ledger.by_key:
                    self._ledger.store(namespace, key, message, node)
        if namespace not in self._conversations:
            self._take_writes_as_state(namespace, node, items)
        if not namespace:
            written = [key for key in replies_in(items) if key in self._ledger.by_key]
            self._written = self._written or set()
            self._written.update(written)
            for key in written:
                self._replies.arrive(self._ledger.by_key[key])
        for key, _, _ in messages_in(writes):
            if record := self._ledger.by_key.get(key):
                record.node = record.node or node

    def accounts_for(self, state: Any, before: Any) -> bool:
        """Whether the replies that were read are exactly those that a run added to the state `before`."""
        replies = self._replies_in(state)
        known = self._ledger.by_key.keys() | self._earlier | self._replies_in(before).keys()
        if self._written is not None:
            return self._written <= replies.keys() <= known
        last = next((record for record in reversed(self.records) if not record.namespace), None)
        return replies.keys() <= known and (last is None or last.id in replies)

    def take_stored(self, state: Any) -> None:
        """The thread's state after the run."""
        for key, _, message in keyed_messages(conversation_in(state, self._messages_key) or []):
            record = self._ledger.by_key.get(key)
            if record and record.withdrawn == "removed":  # a node put it back
                self._ledger.store((), key, message)
            elif record and (record.stored or record.stands_for(message)):
                record.note_details(message)
                self._replies.arrive(record)  # a message that was mended has arrived out of turn

    def disagrees_with(self, state: Any) -> bool:
        """Whether a reply that was read has other text or calls in a stored state."""
        pairs = ((self._ledger.by_key.get(key), message) for key, message in self._replies_in(state).items())
        return any(record and not record.says(message) for record, message in pairs)

    def is_new(self, message: Any) -> bool | None:
        """Whether the conversation that the run goes on from lacks this message. `None` if that one is not known."""
        keys = {key for key, _, _ in keyed_messages([message])}
        return keys.isdisjoint(self._earlier) and keys.isdisjoint(self._ledger.by_key) if self._earlier else None

    def take_missed(self, items: list[Any], start: int) -> None:
        """The conversation that was taken for the run's first had the run's own messages, from `start` on."""
        for key, message in replies_in(items, start).items():
            self._ledger.store((), key, message)

    def disown(self, keys: Iterable[object]) -> None:
        """Withdraw messages that have turned out to be another run's."""
        for record in filter(None, map(self._ledger.by_key.get, keys)):
            record.withdraw("resynced")

    def unstored_texts(self) -> dict[str, str]:
        """By id, the replies that a stop has kept out of the conversation: the last of each node that was running."""
        root = self._conversations.get(())
        last = {}
        for record in self._ledger.unstored:
            own = self._conversations.get(record.namespace)
            is_in_conversation = not record.namespace or (root and own and own.carries_on(root))
            is_cut = record.status != "completed" or record in self._ledger.this_step(record.namespace)
            if record.is_reply and is_in_conversation and is_cut:
                last[record.namespace, record.node] = record
        return {record.id: "".join(record.text) for record in last.values() if record.id and not record.withdrawn}

    def retry(self, under: Namespace) -> None:
        """A step that failed is being run again, so what it wrote will be written anew."""
        self.end(under, "abandoned", None)
        for record in self._ledger.unstored:
            if is_within(record.namespace, under) and record in self._ledger.this_step(record.namespace):
                record.withdraw("retried")

    def is_busy(self, under: Namespace) -> bool:
        return any(messages.open for namespace, messages in self._open.items() if is_within(namespace, under))

    def withdraw_unfinished(self, under: Namespace) -> None:
        """The graph got past these messages, and no state came in time to show that they broke off."""
        for message in self.end(under, "abandoned", None):
            if not message.stored:
                message.withdraw("retried")

    def end(self, under: Namespace, status: MessageStatus, error: Exception | None) -> list[MessageRecord]:
        """Gives the messages that never finished."""
        unfinished = []
        for namespace in [namespace for namespace in self._open if is_within(namespace, under)]:
            unfinished += [message for message in self._open.pop(namespace).drain() if not message.sealed]
        for message in unfinished:
            if any(may_be_retry_of(message, later) for later in self._ledger.after(message)):
                message.withdraw("retried")  # its silence has lasted to the end
            else:
                message.end(status, error)
        return unfinished

    def _withdraw_unstored(self, is_due: Callable[[MessageRecord], object]) -> None:
        """Withdraw replies that are due and not stored. In a graph with no conversation, the root's replies stand."""
        due = self._replies.pending(is_due)
        root = self._conversations.get(())
        stored = root.replies() if root and due else {}
        for record in due:
            if record.id in stored and record.says(stored[record.id]):  # the state was unchanged, or the first
                self._replies.arrive(record)
            elif self._replies.has_conversation or (root and record.namespace):
                record.withdraw("unstored")

    def _is_last_turns(self, key: object, message: Json) -> bool:
        """A node that gives each turn's reply one id replaces the last, perhaps with the same text."""
        root = self._conversations.get(())
        if root:
            return root.last_turn_had(key)
        # A node that reviews calls returns the message that made them, which is from before its pause.
        return isinstance(key, str) and key not in self._earlier and not message.get("tool_calls")

    def _has_returned(self, namespace: Namespace) -> bool:
        return not namespace or self._scopes[namespace[:1]].status != "started"

    def _has_conversation(self, namespace: Namespace) -> bool:
        return namespace in self._conversations and self._conversations[namespace].has_messages

    def _note_root_state(self, state: Any) -> None:
        root = self._conversations[()]
        results = {} if as_dict(state).get("structured_response") is not None else root.closing_results()
        direct_result = "\n\n".join(text for key, text in results.items() if key not in self._earlier)
        self._replies.note_state(direct_result, has_conversation=root.has_messages)

    def _revive(self, event: MessageEvent) -> None:
        """A message that was taken for dead goes on. Its readers have left, so it comes again from its start."""
        dead = self._ledger.by_key.get(event.message_id) if event.message_id else None
        if dead and dead.was_taken_for_dead:
            self.start(dead.start, is_tool_running=False)
            for step in (*dead.events[1:], event):
                self.take(step)
            self._ledger.by_key[event.message_id].take_place_of(dead)

    def _take_writes_as_state(self, namespace: Namespace, node: str, items: list[Any]) -> None:
        """In a run with no states, a node's writes end its step. Only the latest reply can be taken back."""
        if messages := self._open.get(namespace):
            messages.finish_stored(replies_in(items))
        removed = [item.get("id") for item in dicts_in(items) if item.get("type") == "remove"]
        if self.records and self.records[-1].namespace == namespace and removed == [self.records[-1].id]:
            self.records[-1].withdraw("removed")
        for key, message in replies_in(items).items():
            record = self._ledger.by_key.get(key)
            if record and record.status == "completed" and (not record.stored or record is self.records[-1]):
                self._ledger.store(namespace, key, message, node)
        self._ledger.begin_step(namespace)

    def _replies_in(self, state: Any) -> dict[object, Json]:
        return replies_in(conversation_in(state, self._messages_key) or [])

    def _inherited(self, namespace: Namespace, items: list[Any]) -> list[Any]:
        """The part of a graph's first conversation that may be older than the run.

        In a new turn, what a subgraph has beyond its parent's last state was written in a step that the stream lost.
        """
        parent = self._conversations.get(namespace[:-1]) if namespace and self._follows_user else None
        return parent.items if parent and is_prefix(parent.items, items, self._messages_key) else items

    def _note_earlier(self, items: list[Any]) -> None:
        self._earlier |= {key for key, _, _ in keyed_messages(items)} - self._ledger.by_key.keys()

    def _take_change(self, namespace: Namespace, change: Change, *, is_live: bool) -> None:
        for key in change.removed:
            if record := self._ledger.written_within(namespace, key):
                if any(map(record.says, change.added.values())):  # it was only wrapped anew
                    self._ledger.unstored.append(record)
                else:
                    record.withdraw("rewritten" if change.added else "removed")
        for key, (before, after) in change.edited.items():
            if self._ledger.written_within(namespace, key) or self._ledger.unstored_twin(namespace, after):
                self._ledger.store(namespace, key, after)
            elif key not in self._ledger.by_key and gist_of(before).text != gist_of(after).text:
                self._ledger.add_correction(namespace, key, after)
        last = next(reversed(change.added), None)
        for key, message in change.added.items():
            # What a subgraph hands up has been stored there, and only its last reply can yet be taken back.
            known = self._ledger.by_key.get(key)
            is_stored = known and known.stored and known.is_reply and not known.withdrawn
            if known and is_stored and (key != last or self._ledger.is_followed(known)):
                self._ledger.note_stored(namespace, known)
            elif known and not is_live and self._ledger.has_taken_back(known.id, message):
                continue  # the stream was ahead of this checkpoint
            elif key not in self._earlier or (key == last and self._conversations[namespace].has_twice(key)):
                self._ledger.store(namespace, key, message)
