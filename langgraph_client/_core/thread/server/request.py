"""What a command asks for, as the body of a request to the run routes.

Every run is started that way, whatever transport then reads it. The thread protocol's own `run.start` is not safe: the
server takes its input as the answer to any pause that it finds on arrival.
"""

from __future__ import annotations

from typing import Any
from uuid import uuid4

from msgspec import Struct, field

from langgraph_client._core.codec import Json, as_dict, without_none
from langgraph_client._core.events import CHANNELS
from langgraph_client._core.thread.server.records import PROTOCOL_KEY, metadata_of
from langgraph_client._core.thread.server.settings import (
    ANSWERED_KEY,
    CONTINUES_KEY,
    OWN_PREFIX,
    SENDER_KEY,
    TOKEN_KEY,
    Settings,
)
from langgraph_client._core.thread.server.traits import ServerTraits

STRATEGIES = ("enqueue", "reject", "interrupt", "rollback")

_MODES = {"values": ["values"], "messages": ["messages-tuple"], "tasks": ["tasks"], "tools": ["tasks", "tools"]}
_MODES_ALWAYS = ["updates", "custom"]  # interrupts come as updates


def stream_modes(channels: frozenset[str]) -> list[str]:
    """The stream modes that a run needs for `channels` to be read."""
    modes = [mode for channel, needed in _MODES.items() if channel in channels for mode in needed]
    return [*_MODES_ALWAYS, *dict.fromkeys(modes)]


def channels_of(record: Json) -> frozenset[str]:
    """The channels that a run was started with. All of them, unless its record shows that this client left some out."""
    modes = as_dict(record.get("kwargs")).get("stream_mode")
    if not isinstance(modes, list) or modes[: len(_MODES_ALWAYS)] != _MODES_ALWAYS:
        return CHANNELS
    return CHANNELS - {channel for channel, needed in _MODES.items() if needed[0] not in modes}


class JudgedKey(str):
    """An idempotency key for a command that its caller has judged against the thread, as the run `run_id` left it.

    If another run has come since, the command is refused as on a busy thread. `is_recent`: the caller has ruled out
    the earlier runs, so they need not all be listed.
    """

    run_id: str | None
    is_recent: bool

    def __new__(cls, key: str, run_id: str | None, is_recent: bool) -> JudgedKey:
        judged = super().__new__(cls, key)
        judged.run_id = run_id
        judged.is_recent = is_recent
        return judged


class RunRequest(Struct):
    """One run to start: with new input, with answers, or with neither to carry on.

    Attributes:
        answers: By the server's interrupt id.
        question_tags: See `RunState.question_tags`. These are the ones that hold before this run.
        continues: The run whose client-side tools it answers.
        key: The caller's idempotency key.
        id: Tells this request from any other, even one with the same key.
    """

    settings: Settings
    input: Any = None
    answers: dict[str, Any] = field(default_factory=dict)
    question_tags: dict[str, str] = field(default_factory=dict)
    update: Any = None
    goto: Any = None
    strategy: str = "enqueue"
    tracing: Json | None = None
    continues: str | None = None
    key: str | None = None
    id: str = field(default_factory=lambda: uuid4().hex)

    @property
    def token(self) -> str:
        """The mark by which the request's run is found, when the reply is lost."""
        return self.id if self.key is None else f"key:{self.key}"

    @property
    def checkpoint_id(self) -> str | None:
        return self.settings.configurable.get("checkpoint_id")

    @property
    def forks_root(self) -> bool:
        return bool(self.checkpoint_id) and not self.settings.configurable.get("checkpoint_ns")

    @property
    def tags_after(self) -> dict[str, str]:
        return self.question_tags | dict.fromkeys(self.answers, self.id[:8])

    @property
    def command(self) -> Json | None:
        return without_none(resume=self.answers, update=self.update, goto=self.goto) if self.answers else None

    def body(self, traits: ServerTraits, *, on_protocol: bool) -> Json:
        marks = without_none(
            **{
                TOKEN_KEY: self.token,
                SENDER_KEY: self.key and self.id,
                CONTINUES_KEY: self.continues,
                ANSWERED_KEY: self.tags_after or None,
            }
        )
        body = self.settings.fields({PROTOCOL_KEY: True} if on_protocol else {})
        metadata = self.settings.metadata | marks
        own = {key: value for key, value in metadata.items() if key.startswith(OWN_PREFIX)}
        if not traits.keeps_run_options:  # Aegra keeps only the config's metadata
            config = body.setdefault("config", {})
            config["metadata"] = as_dict(config.get("metadata")) | own
        if traits.keeps_run_options is False:  # and refuses a value in the run's own that is nested or long
            metadata = {key: value for key, value in metadata.items() if key not in own}
        body["metadata"] = metadata
        if traits.is_javascript:  # it reads no context from `configurable`
            body["context"] = self.settings.context
        if self.answers and traits.has_strict_resume:
            body["strict_resume"] = True
        return {
            **body,
            **without_none(input=self.input, command=self.command, checkpoint_id=self.checkpoint_id),
            **without_none(langsmith_tracer=self.tracing),
            **self.settings.run_options,
            # The client does the queueing. The server's queue would also hold a copy whose request was delayed.
            "multitask_strategy": "reject" if self.strategy == "enqueue" else self.strategy,
            "stream_subgraphs": True,
            "stream_resumable": True,
            "if_not_exists": "create",
            "on_disconnect": "continue",
        }

    def find_in(self, newest_first: list[Json]) -> Json | None:
        """The first run with its token. Later runs can inherit the token through the thread's metadata."""
        return next((run for run in reversed(newest_first) if metadata_of(run).get(TOKEN_KEY) == self.token), None)

    def is_sender_of(self, record: Json) -> bool:
        return self.id in (metadata_of(record).get(TOKEN_KEY), metadata_of(record).get(SENDER_KEY))
