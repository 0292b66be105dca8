"""A state, or one of its keys, as a type of the user's own."""

from __future__ import annotations

import sys
from typing import Any, TypeVar, cast

import msgspec

from langgraph_client._core.codec import as_dict, text_of
from langgraph_client.errors import InvalidInputError, OutputError

T = TypeVar("T")


def output_as(kind: type[T], state: Any, key: str | None) -> T:
    if key is not None and key not in as_dict(state):
        raise OutputError(f"The output has no key {key!r}. It has {list(as_dict(state))}.", raw=state)
    raw = state if key is None else state[key]
    try:
        return cast(T, _converted(raw, kind))
    except (msgspec.ValidationError, ValueError) as error:
        subject = "The output" if key is None else f"The output's {key!r}"
        raise OutputError(f"{subject} does not fit {_name_of(kind)}: {error}", raw=raw) from error
    except (TypeError, NameError, RuntimeError) as error:
        raise InvalidInputError(f"output_as cannot make {_name_of(kind)}: {error}") from error


def _converted(raw: Any, kind: Any) -> Any:
    if hasattr(kind, "__pydantic_validator__"):
        return _by_pydantic(kind, raw)
    try:
        return msgspec.convert(raw, kind, dec_hook=_by_pydantic)
    except TypeError:  # msgspec takes no union of models, and the messages of a graph's own state class are one
        return _by_pydantic(kind, raw)


def _by_pydantic(kind: Any, raw: Any) -> Any:
    """A program that has a pydantic type has imported pydantic, so it need not be a dependency."""
    if "pydantic" not in sys.modules:
        raise NotImplementedError(f"{_name_of(kind)} is not made of dataclasses, TypedDicts, structs and JSON types.")
    # From JSON, because a strict model takes a date as a string only there.
    return sys.modules["pydantic"].TypeAdapter(kind).validate_json(text_of(raw))


def _name_of(kind: object) -> str:
    return kind.__name__ if isinstance(kind, type) else repr(kind)
