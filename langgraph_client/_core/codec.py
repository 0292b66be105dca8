"""JSON in and out."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeAlias, TypeVar, cast

import msgspec

from langgraph_client.errors import InvalidInputError, ProtocolError

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")


def _simplify(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    for base in (str, int, float):  # msgspec takes no subclasses of these
        if isinstance(value, base):
            return base(value)
    if not isinstance(value, type):
        for method in ("model_dump", "dict", "tolist"):  # pydantic 2 and LangChain, pydantic 1, numpy
            if callable(dump := getattr(value, method, None)):
                return dump()
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


_encode = msgspec.json.Encoder(enc_hook=_simplify).encode
_decode = msgspec.json.Decoder().decode


def dumps(value: object, name: str = "The request") -> bytes:
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError, msgspec.EncodeError) as error:
        raise InvalidInputError(f"{name} cannot be serialised: {error}") from error


def plain(value: object, name: str) -> Any:
    """A copy of a user's value made of JSON types alone."""
    return loads(dumps(value, name))


def loads(text: bytes | str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    # The standard library is slower, but takes NaN and lone surrogates.
    try:
        return json.loads(text if isinstance(text, str) else text.decode(errors="replace"), parse_int=_integer)
    except RecursionError:
        raise ProtocolError("The server sent JSON that is nested too deep.") from None
    except ValueError as error:
        raise ProtocolError(f"The server sent malformed JSON: {error}") from None


def _integer(digits: str) -> int:
    """`int`, without its limit on length."""
    if len(digits) <= 600:
        return int(digits)
    if digits[0] == "-":
        return -_integer(digits[1:])
    half = len(digits) // 2
    return int(_integer(digits[:-half]) * 10**half + _integer(digits[-half:]))


def as_dict(value: object) -> Json:
    """For fields that a server may leave out or null."""
    return value if isinstance(value, dict) else {}


def dicts_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def copy_of(value: T) -> T:
    """A deep copy of decoded JSON. Its strings are shared."""
    return cast(T, msgspec.to_builtins(value))


def text_of(value: object) -> str:
    """JSON for what a server sent, which may hold a lone surrogate, or an integer too long for `str`."""
    try:
        return _encode(value).decode()
    except ValueError:
        return _spelled_out(value)


def _spelled_out(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{_spelled_out(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_spelled_out, value)) + "]"
    return str(Decimal(value)) if type(value) is int else json.dumps(value)
