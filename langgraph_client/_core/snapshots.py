"""JSON values that share their memory with earlier ones.

A server sends the whole state after every step, and again as each task's input. Kept as they come, the states of a
long run would grow with its square. So a large value is split while it is still text, and only the parts that have
not been seen before are decoded. A reader never gets the shared parts, only a copy.
"""

from __future__ import annotations

from collections.abc import Callable
from hashlib import blake2b
from itertools import repeat
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from langgraph_client._core.codec import as_dict, copy_of, loads

_WORTH_SPLITTING = 512  # bytes of text
_WORTH_SHARING = 64  # bytes for each part, on average; a list of numbers is decoded in one go
_FAR_LARGER = 4  # times than any earlier value. It can share little, and may be the last, so its splitting can wait.
_FIELD_COST = 60  # bytes: an object or two, and a dict's slot
_DEEPEST = 6  # each level takes a pass over the text

_Path = tuple[str, ...]
_OBJECT, _ARRAY, _STRING = b'{["'
_split_object = msgspec.json.Decoder(dict[str, Raw]).decode
_split_array = msgspec.json.Decoder(list[Raw]).decode


class _Prefix(NamedTuple):
    """An object, array or string, as the first parts of a list that later values may have added to."""

    opener: int
    parts: list[Any]
    length: int


class Snapshot:
    """A JSON value that never changes. `finish` is applied to each copy, since its result would share nothing."""

    __slots__ = ("_finish", "_tree")

    def __init__(self, tree: Any, finish: Callable[[Any], Any] | None = None) -> None:
        self._tree = tree
        self._finish = finish

    def view(self) -> Any:
        """The value, to be read and not changed. An item of a list is the same object in each state that has it."""
        return _assembled(self._tree)

    def copy(self) -> Any:
        """The value, for a reader to keep."""
        return copy_of(self._finish(self.view()) if self._finish else self.view())

    def field(self, name: str) -> Snapshot:
        tree = self._tree
        is_split = isinstance(tree, _Prefix) and tree.opener == _OBJECT
        return Snapshot((dict(tree.parts[: tree.length]) if is_split else as_dict(tree)).get(name))

    def finished_by(self, finish: Callable[[Any], Any]) -> Snapshot:
        earlier = self._finish
        return Snapshot(self._tree, (lambda value: finish(earlier(value))) if earlier else finish)


def _assembled(tree: Any) -> Any:
    if not isinstance(tree, _Prefix):
        return tree
    parts = tree.parts[: tree.length]
    if tree.opener == _OBJECT:
        return {name: _assembled(value) for name, value in parts}
    return parts if tree.opener == _ARRAY else "".join(parts)


class SnapshotParser:
    """Parses the JSON of one run. The first `envelopes` levels of objects never repeat, so no copy of them is kept."""

    def __init__(self, envelopes: int = 0) -> None:
        self._envelopes = envelopes
        self._items: dict[bytes, Any] = {}  # those of every array, by a digest of their text
        self._latest: dict[_Path, tuple[bytes, _Prefix]] = {}  # the last large value in each place
        self._unsplit: tuple[bytes, Any] | None = None  # the largest value, until another comes near its size
        self._added = self._largest = 0

    def parse(self, text: bytes | str) -> tuple[Snapshot, int]:
        """The value, and about how many bytes of it are not shared."""
        try:
            tree = self._tree_of(text.encode() if isinstance(text, str) else text)
        except (ValueError, RecursionError, msgspec.DecodeError):  # `loads` takes more, or else says what is wrong
            tree = loads(text)
            self._added = len(text)
        return Snapshot(tree), self._added

    def _tree_of(self, text: bytes) -> Any:
        self._added = 0
        largest = self._largest
        self._largest = max(self._largest, len(text))
        if len(text) < 2 * _WORTH_SPLITTING:
            return self._decode(text)
        if len(text) > _FAR_LARGER * largest:
            self._unsplit = text, self._decode(text)
            return self._unsplit[1]
        if self._unsplit and _FAR_LARGER * len(text) > len(self._unsplit[0]):
            unsplit = self._unsplit
            self._unsplit = None
            self._share((), *unsplit)
            self._added = 0
        return self._share((), text)

    def _share(self, path: _Path, source: bytes | Raw, decoded: Any = None) -> Any:
        """`decoded` is the value, if it is at hand already."""
        opener = memoryview(source)[0] if len(source) >= _WORTH_SPLITTING and len(path) <= _DEEPEST else None
        if opener == _OBJECT and len(path) < self._envelopes:
            fields = self._fields(path, source, decoded)
            return _Prefix(_OBJECT, fields, len(fields))
        text = bytes(source)
        if opener not in (_OBJECT, _ARRAY, _STRING):
            return decoded or self._decode(text)
        earlier_text, earlier = self._latest.get(path, (b"", None))
        if earlier and text == earlier_text:
            parts = earlier.parts
        elif earlier and not decoded and (rest := _continuation(earlier_text, text)):
            parts = earlier.parts
            parts += self._parts(path, rest, None)
        else:
            parts = self._parts(path, text, decoded)
        self._latest[path] = text, (tree := _Prefix(text[0], parts, len(parts)))
        return tree

    def _parts(self, path: _Path, text: bytes, decoded: Any) -> list[Any]:
        if text[0] == _STRING:
            return [decoded or self._decode(text)]
        if text[0] == _ARRAY:
            items = _split_array(text)
            self._added += 8 * len(items)
            if len(text) < _WORTH_SHARING * len(items):
                return list(decoded or self._decode(text))
            return list(map(self._item, items, decoded or repeat(None)))
        return self._fields(path, text, decoded)

    def _fields(self, path: _Path, text: bytes | Raw, decoded: Any) -> list[Any]:
        fields = _split_object(text)
        if len(text) < _WORTH_SHARING * len(fields):
            return list((decoded or self._decode(bytes(text))).items())
        self._added += 120 * len(fields)
        return [(name, self._share((*path, name), value, as_dict(decoded).get(name))) for name, value in fields.items()]

    def _item(self, text: Raw, decoded: Any) -> Any:
        digest = blake2b(text, digest_size=16).digest()
        if digest not in self._items:
            self._items[digest] = decoded or self._decode(bytes(text))
        return self._items[digest]

    def _decode(self, text: bytes) -> Any:
        colons = text.count(b":")  # several times quicker to count, and near enough while they are few
        fields = colons if _FIELD_COST * colons < len(text) else text.count(b'":')
        self._added += len(text) + _FIELD_COST * (1 + fields)
        return loads(text)


def _continuation(earlier: bytes, text: bytes) -> bytes | None:
    """If `text` is `earlier` with more at its end, just that, as JSON of the same type."""
    end = len(earlier) - 1
    if not text.startswith(memoryview(earlier)[:end]):
        return None
    if text[0] == _STRING:
        return b'"' + text[end:]
    return text[:1] + text[end + 1 :] if text[end : end + 1] == b"," else None
