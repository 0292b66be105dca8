"""A file on disk as one of LangChain's standard content blocks."""

from __future__ import annotations

import mimetypes
import stat
from base64 import b64encode
from pathlib import Path

from langgraph_client._core.codec import Json
from langgraph_client.errors import InvalidInputError

# Where Python's own table has no entry, or a spelling that providers refuse.
_MEDIA_TYPES = {
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".wav": "audio/wav",
    ".webp": "image/webp",
}


def block_for(path: Path) -> Json:
    data = _read(path)
    media_type = _media_type(path)
    family = media_type.partition("/")[0]
    block: Json = {"base64": b64encode(data).decode(), "mime_type": media_type}
    if family in ("image", "audio"):
        return {"type": family, **block}
    name = path.name.encode(errors="replace").decode()
    return {"type": "file", **block, "extras": {"filename": name}}  # OpenAI refuses a file with no name


def _read(path: Path) -> bytes:
    try:
        is_regular = stat.S_ISREG(path.stat().st_mode)
        data = path.read_bytes() if is_regular else b""  # reading a pipe could block for ever
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InvalidInputError(f"The file {str(path)!r} cannot be read: {reason}.") from error
    if not is_regular:
        raise InvalidInputError(f"{str(path)!r} is not a regular file.")
    if not data:
        raise InvalidInputError(f"The file {str(path)!r} is empty.")
    return data


def _media_type(path: Path) -> str:
    suffix = path.suffix.lower()
    media_type = _MEDIA_TYPES.get(suffix) or mimetypes.guess_type(f"file{suffix}")[0]
    if media_type is None or media_type == "application/octet-stream":
        raise InvalidInputError(
            f"The kind of {str(path)!r} cannot be told from its name. Pass a content block with a 'mime_type' instead."
        )
    return media_type
