"""Ids in the one spelling that the server stores.

It accepts a UUID in upper case or without hyphens, but then looks some records up by the text, and finds nothing.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID

_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_ID_FIELDS = {"assistant_id", "checkpoint_id", "ids", "run_ids", "thread_id", "thread_ids"}
_CHECKPOINT_FIELDS = {"before", "checkpoint", "configurable"}


def canonical_id(value: Any) -> Any:
    """Anything but a UUID, such as a graph's name, stays as it is."""
    if isinstance(value, list | tuple | set):
        return [canonical_id(each) for each in value]
    if not (isinstance(value, str) and _UUID.fullmatch(value)):
        return value
    return value.lower() if len(value) == 36 else str(UUID(value))


def with_canonical_ids(body: Any) -> Any:
    """A request's body, or a batch of them. The user's own data in it, such as `input`, is not looked into."""
    if isinstance(body, list):
        return [with_canonical_ids(each) for each in body]
    if not isinstance(body, Mapping):
        return canonical_id(body)
    ids = {name: canonical_id(body[name]) for name in _ID_FIELDS & body.keys()}
    return {**body, **ids, **{name: with_canonical_ids(body[name]) for name in _CHECKPOINT_FIELDS & body.keys()}}
