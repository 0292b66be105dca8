"""The recording file: JSON Lines, a header and then one protocol event on each line."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from ..errors import LangGraphError
from ._messages import Json

FORMAT, VERSION = "langgraph-client-recording", 1
METHODS = ("lifecycle", "values", "updates", "messages", "tools", "custom", "input.requested")
_REDACTED = "[redacted]"
_KEY_VARIABLES = ("LANGGRAPH_API_KEY", "LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")
_CREDENTIAL_KEY = re.compile(
    r"(api.?key|authorization|cookie|password|secret(.?key)?|(access|auth|refresh|session).?token)$|^langgraph_auth",
    re.IGNORECASE,
)
_SHORTEST_KEY = 8  # a placeholder such as "x" in the environment must not blank out every x


class RecordingError(LangGraphError, ValueError):
    """A recording is damaged, or is no recording.

    Attributes:
        line: Where, counted from 1.
    """

    def __init__(self, path: str | os.PathLike[str], line: int, problem: str) -> None:
        super().__init__(f"{os.fspath(path)}, line {line}: {problem}")
        self.line = line


class Recorder:
    """Writes the events of one or more runs to a file that `FakeServer.replay` can play.

    No URL or header is written. In the events it blanks out the values of keys such as `api_key` or `authorization`,
    the API key in the environment, and `secrets`.
    """

    def __init__(self, path: str | os.PathLike[str], *, secrets: Iterable[str] = ()) -> None:
        keys = [key for name in _KEY_VARIABLES if len(key := os.environ.get(name, "")) >= _SHORTEST_KEY]
        given = [secrets] if isinstance(secrets, str) else secrets
        self._secrets = sorted(filter(None, (*keys, *given)), key=len, reverse=True)
        self._file = Path(path).open("w", encoding="utf-8", errors="backslashreplace", newline="\n")  # noqa: SIM115
        self._write_line({"format": FORMAT, "version": VERSION})

    def write(self, event: Mapping[str, Any]) -> None:
        """Add one of `thread.events` to the file at once, unless a replay has no use for its channel."""
        match event:
            case {"method": str(method), "params": {"namespace": [*namespace], "data": data}}:
                if method in METHODS:
                    self._write_line({"method": method, "params": {"namespace": namespace, "data": self._redact(data)}})
            case _:
                raise TypeError(
                    "Expected a protocol event, with a `method` and `params` that hold `namespace` and `data`."
                )

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _write_line(self, entry: Json) -> None:
        print(json.dumps(entry, ensure_ascii=False, separators=(",", ":")), file=self._file, flush=True)

    def _redact(self, value: Any) -> Any:
        match value:
            case str():
                for secret in self._secrets:
                    value = value.replace(secret, _REDACTED)
            case Mapping():
                return {
                    self._redact(key): _REDACTED if item and _CREDENTIAL_KEY.search(str(key)) else self._redact(item)
                    for key, item in value.items()
                }
            case list() | tuple():
                return [self._redact(item) for item in value]
        return value


def read_events(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    """What follows the header, with line numbers."""
    entries = _entries(path)
    number, header = next(entries, (1, None))
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise RecordingError(path, number, f'not a recording, which starts with {{"format": "{FORMAT}", ...}}')
    if (version := header.get("version")) != VERSION:
        raise RecordingError(path, number, f"the recording has version {version!r}, and this release reads {VERSION}")
    return entries


def _entries(path: str | os.PathLike[str]) -> Iterator[tuple[int, Any]]:
    raw = Path(path).read_bytes()
    encoding = json.detect_encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        number = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise RecordingError(path, number, f"not valid {encoding.upper()}") from None
    # Not `splitlines`: U+2028 may be inside a line.
    for number, line in enumerate(re.split(r"\r*\n|\r", text), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise RecordingError(path, number, f"not valid JSON ({getattr(error, 'msg', error)})") from None
