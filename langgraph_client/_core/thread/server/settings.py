"""A run's `config`, `context` and `metadata`, which the server forgets at a pause and the client carries over."""

from __future__ import annotations

from msgspec import Struct, field
from msgspec.structs import replace

from langgraph_client._core.codec import Json, as_dict, plain
from langgraph_client._core.options import require_choice, require_type
from langgraph_client.errors import InvalidInputError

TOKEN_KEY = "langgraph_client_command"
"""In a run's metadata: which command started it."""

CONTINUES_KEY = "langgraph_client_continues"
"""In a run's metadata: the run that it carries on, by answering client-side tools."""

OWN_PREFIX = "langgraph_client_"
"""Of every key that this library puts into metadata."""

SENDER_KEY = "langgraph_client_sender"
"""In the metadata of a run with an idempotency key: which of the requests with that key started it."""

ANSWERED_KEY = "langgraph_client_answered"
"""In the metadata of a run that answers interrupts: its `RunState.question_tags`."""

RUN_OPTIONS = {"durability": "async", "interrupt_before": None, "interrupt_after": None, "webhook": None}
"""With what the server records when they are not given."""

_SERVER_KEYS = {"run_id", "thread_id", "graph_id", "assistant_id", "created_by", "run_attempt"}
_FORK_KEYS = {"checkpoint_id", "checkpoint_ns", "checkpoint_map"}


class Settings(Struct, frozen=True):
    config: Json = field(default_factory=dict)  # without `configurable`
    configurable: Json = field(default_factory=dict)
    context: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    run_options: Json = field(default_factory=dict)  # those of `RUN_OPTIONS`

    @classmethod
    def given(cls, config: object, context: object, metadata: object, **run_options: object) -> Settings:
        options = _object(config, "config")
        configurable = _object(options.pop("configurable", None), "config['configurable']")
        return cls(
            options, configurable, _object(context, "context"), _object(metadata, "metadata"), _unusual(run_options)
        )

    @classmethod
    def recorded(cls, record: Json) -> Settings:
        """The settings of a run that someone else started."""
        kwargs = as_dict(record.get("kwargs"))
        config = as_dict(kwargs.get("config"))
        context = _users_own(kwargs.get("context"), {"thread_id"})
        options = {key: value for key, value in config.items() if key not in ("configurable", "metadata", "run_id")}
        configurable = _without(_users_own(config.get("configurable"), {*_SERVER_KEYS, "user_id"}), context)
        return cls(options, configurable, context, _users_own(record.get("metadata"), _SERVER_KEYS), _unusual(kwargs))

    def carried(self) -> Settings:
        """The settings for the run that continues this one, which must not fork again."""
        return replace(
            self, configurable=_without(self.configurable, _FORK_KEYS), context=_without(self.context, _FORK_KEYS)
        )

    def updated(self, new: Settings) -> Settings:
        # The server merges `context` with `configurable`, so a new key in one must displace an old key in the other.
        return Settings(
            self.config | new.config,
            _without(self.configurable, new.context) | new.configurable,
            _without(self.context, new.configurable) | new.context,
            self.metadata | new.metadata,
            self.run_options | new.run_options,
        )

    def fields(self, flags: Json) -> Json:
        """A request's fields. The server refuses `configurable` beside `context`, so `flags` go to the one in use."""
        config = dict(self.config)
        fields: Json = {}
        if self.context and not self.configurable:
            fields["context"] = self.context | flags
        elif self.configurable or flags:
            config["configurable"] = self.configurable | self.context | flags
        return fields | ({"config": config} if config else {})


def checked_run_options(durability: object, before: object, after: object, webhook: object) -> Json:
    if durability is not None:
        require_choice("durability", durability, ("sync", "async", "exit"))
    if webhook is not None:
        require_type("webhook", webhook, str)
    nodes = {"interrupt_before": before, "interrupt_after": after}
    for name, value in nodes.items():
        if isinstance(value, str) and value != "*":
            raise InvalidInputError(f'{name} is "*" or a list of nodes: [{value!r}].')
    return {"durability": durability, "webhook": webhook, **nodes}


def _object(value: object, name: str) -> Json:
    copy = {} if value is None else plain(value, name)
    if not isinstance(copy, dict):
        raise InvalidInputError(f"{name} must be a mapping, not {type(value).__name__}.")
    return copy


def _unusual(options: Json) -> Json:
    given = {name: options.get(name) for name in RUN_OPTIONS}
    return {name: plain(value, name) for name, value in given.items() if value and value != RUN_OPTIONS[name]}


def _users_own(values: object, server_keys: set[str]) -> Json:
    kept = _without(as_dict(values), server_keys)
    return {key: value for key, value in kept.items() if not key.startswith(("__", "langgraph_"))}


def _without(values: Json, keys: Json | set[str]) -> Json:
    return {key: value for key, value in values.items() if key not in keys}
