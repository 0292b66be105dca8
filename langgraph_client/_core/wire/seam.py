"""A place where a run's events may be missing: the replay did not reach back, and nothing watched the silence.

The events after it are held until the step ends. They are let through only if, with those before it, they account for
all that the step stored.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from langgraph_client._core import events
from langgraph_client._core.blocks import all_blocks, joined
from langgraph_client._core.codec import Json, as_dict
from langgraph_client._core.events import BlockDelta, Event, MessageEvent, MessageStarted, Namespace, State
from langgraph_client._core.states import messages_in, same_state
from langgraph_client._core.timings import QUIET


class Seam:
    """`taken` is what the run sent before it. `is_new_attempt`: a worker has begun the run again, just after it."""

    def __init__(self, taken: Sequence[Event], *, is_new_attempt: bool) -> None:
        self.held: list[Event] = []
        self.size = 0
        self._taken, self._is_new_attempt = taken, is_new_attempt
        # An interrupt comes with a state, though the nodes beside the one that asked go on.
        unpaused = takewhile(lambda event: not isinstance(event, events.InterruptRaised), taken)
        step_began = max((index for index, event in enumerate(unpaused) if _ends_step(event)), default=-1)
        self._step = taken[step_began + 1 :]
        self._state_before = _state_of(taken[step_began]) if step_began >= 0 else None
        self._step_length: int | None = None  # of `held`, once the step has ended
        self._token_at: int | None = None
        self._is_torn = False

    @property
    def is_ripe(self) -> bool:
        """Whether it can be judged before the run ends."""
        return self._is_torn or self._step_length is not None

    def hold(self, event: Event, logged_at: int) -> None:
        self.held.append(event)
        self.size += event.size
        if self.is_ripe:
            return
        if _ends_step(event):
            self._step_length = len(self.held)
        elif isinstance(event, BlockDelta) and self._step and isinstance(self._step[-1], BlockDelta):
            # Tokens that flow on both sides did not pause just for the outage, and a long reply is not waited for.
            self._is_torn = self._token_at is not None and logged_at - self._token_at < 1000 * QUIET
            self._token_at = logged_at

    def events_add_up(self) -> bool:
        after = self.held[: self._step_length]
        if self._is_new_attempt:  # it opens with the state that it resumes from, and does the step over
            return self._step_length is not None and same_state(_state_of(after[-1]), self._state_before)
        # These leave no trace, so in a run that sends any there is no telling.
        is_traceless = any(isinstance(event, events.Custom) for event in (*self._taken, *after))
        is_traceless |= any(isinstance(event, events.ToolOutput) for event in (*self._step, *after))
        if self._is_torn or is_traceless or self._has_unexplained_state(after):
            return False
        return _pair_up(self._step, after) and _spell_out(self._step, after)

    def _has_unexplained_state(self, after: Sequence[Event]) -> bool:
        """Whether something is stored that no event led to, as when all of a model call or a task was missed."""
        step = (*self._step, *after)
        known = _replies_in([self._state_before, *map(_state_of, self._step)])
        known |= {event.message_id for event in step if isinstance(event, MessageStarted)}
        sends_tasks, has_tasks = (any(isinstance(event, events.Task) for event in part) for part in (self._taken, step))
        is_idle = sends_tasks and not has_tasks and self._step_length is not None
        return is_idle or not _replies_in(map(_state_of, after)) <= known

    def skips_a_state(self, stored: list[Any]) -> bool:
        """`stored` has the run's root states from its checkpoints, oldest first."""
        state_after = _state_of(self.held[self._step_length - 1]) if self._step_length else self._state_before
        if self._step_length:
            stored = stored[: _last_index(state_after, stored, len(stored)) + 1]
        since = stored[_last_index(self._state_before, stored, -1) + 1 :]
        return not all(_is_like(state_after, state) for state in since)


def _ends_step(event: Event) -> bool:
    return isinstance(event, State) and not event.namespace


def _state_of(event: Event) -> Any:
    return event.data.view() if isinstance(event, State) else None


def _replies_in(states: Iterable[Any]) -> set[object]:
    return {key for state in states for key, kind, _ in messages_in(state) if kind == "ai"}


def _is_like(streamed: Any, stored: Any) -> bool:
    if isinstance(streamed, dict) and isinstance(stored, dict):  # a checkpoint has private keys too
        stored = {key: stored[key] for key in stored.keys() & streamed.keys()}
    return same_state(streamed, stored)


def _last_index(streamed: Any, stored: list[Any], default: int) -> int:
    return max((index for index, state in enumerate(stored) if _is_like(streamed, state)), default=default)


def _pair_up(before: Sequence[Event], after: Sequence[Event]) -> bool:
    """Whether each task, tool call and subgraph of the step has both its start and its end."""
    edges = [*_edges(before), *_edges(after)]
    started, ended = ({name for name, starts in edges if starts is wanted} for wanted in (True, False))
    is_paused = any(isinstance(event, events.InterruptRaised) for event in (*before, *after))
    return ended <= started and (is_paused or started <= ended)


def _edges(step: Iterable[Event]) -> Iterator[tuple[object, bool]]:
    for event in step:
        if isinstance(event, events.ToolStarted | events.ToolFinished | events.ToolFailed):
            yield (event.namespace, event.call_id), isinstance(event, events.ToolStarted)
        elif isinstance(event, events.Lifecycle) and event.namespace and event.status != "running":
            yield event.namespace, event.status == "started"
        elif isinstance(event, events.Task):
            task = as_dict(event.data.view())
            yield str(task.get("id")), "input" in task


def _spell_out(before: Sequence[Event], after: Sequence[Event]) -> bool:
    """Whether the deltas of the messages that the seam could have touched are those of the stored messages."""
    stored = {key: message for event in after for key, _, message in messages_in(_state_of(event))}
    by_namespace = _unfinished(before)
    for event in after:
        if isinstance(event, MessageEvent):
            by_namespace[event.namespace].append(event)
    for steps in by_namespace.values():
        starts = [step for step in steps if isinstance(step, MessageStarted)]
        if starts and all(start.role == "tool" for start in starts):
            continue  # the echo of a tool's result
        endings = sum(isinstance(step, events.MessageFinished) for step in steps)
        if endings != len(starts) or any(start.message_id not in stored for start in starts):
            return False
        blocks = [block for start in starts for block in all_blocks(stored[start.message_id])]
        finished = [step.block for step in steps if isinstance(step, events.BlockFinished)]
        letters = _streamed_letters(steps) or _letters(finished)  # a message can come whole
        if letters != _letters(blocks) or _arguments(finished) != _arguments(blocks):
            return False
    return True


def _unfinished(step: Sequence[Event]) -> defaultdict[Namespace, list[MessageEvent]]:
    """Each namespace's message events, since it last had no message open."""
    found: defaultdict[Namespace, list[MessageEvent]] = defaultdict(list)
    open_messages: Counter[Namespace] = Counter()
    for event in step:
        if isinstance(event, MessageEvent):
            found[event.namespace].append(event)
        open_messages[event.namespace] += isinstance(event, MessageStarted) - isinstance(event, events.MessageFinished)
        if (isinstance(event, State) and event.namespace) or not open_messages[event.namespace]:
            found.pop(event.namespace, None)
            del open_messages[event.namespace]
    return found


def _streamed_letters(steps: list[MessageEvent]) -> Counter[str]:
    """Parallel messages interleave their deltas, so order is left out."""
    pieces = (step.piece for step in steps if isinstance(step, BlockDelta) and step.field != "args")
    openings = [step.block for step in steps if isinstance(step, events.BlockStarted)]
    return Counter("".join(pieces)) + _letters(openings)


def _letters(blocks: list[Json]) -> Counter[str]:
    return Counter(joined(blocks, "text") + joined(blocks, "reasoning"))


def _arguments(blocks: list[Json]) -> dict[object, object]:
    return {str(block.get("id")): block.get("args") for block in blocks if block.get("type") == "tool_call"}
