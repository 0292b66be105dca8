"""What a message holds, between LangChain's content blocks and either protocol's parts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from langgraph_client import Message

Json: TypeAlias = dict[str, Any]

ANY_MEDIA = "application/octet-stream"
SHOWN_CONTENT = "langgraph_client_ui_content"  # in `additional_kwargs`: what a user sent, if the model gets less
_MEDIA = ("image", "audio", "video")
_DATA_URL = re.compile(r"data:([^;,]*)(?:;[^;,]*)*;base64,", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """An image or another file. It has either a `url` or `base64`. Its type and name are the browser's word."""

    media_type: str
    url: str | None = None
    base64: str | None = None
    name: str | None = None

    @property
    def size(self) -> int | None:
        """In bytes. `None` for a URL."""
        return None if self.base64 is None else len(self.base64.rstrip("=")) * 3 // 4

    @property
    def kind(self) -> str:
        family = self.media_type.partition("/")[0]
        return family if family in _MEDIA else "file"


Content: TypeAlias = list[str | File]


def present(**fields: Any) -> Json:
    """Both protocols leave out a field that has no value, and refuse a null."""
    return {name: value for name, value in fields.items() if value is not None}


def is_web_address(url: object) -> bool:
    return isinstance(url, str) and url.lower().startswith(("https://", "http://"))


def file_at(url: str, media_type: str | None, name: str | None = None) -> File | None:
    """`None` for a path or another scheme, which a model's client might read from the server's own disk."""
    if data := _DATA_URL.match(url):
        return File(media_type or data[1] or ANY_MEDIA, base64=url[data.end() :], name=name)
    return File(media_type or ANY_MEDIA, url=url, name=name) if is_web_address(url) else None


def content_in(blocks: str | Iterable[Any]) -> Content:
    """The text and the files among some blocks. What else a provider stored there stays on the server."""
    items = map(_item_in, [blocks] if isinstance(blocks, str) else blocks)
    return [item for item in items if item]


def sent_as(prompt: Message) -> Content:
    """A user's message, as the user sent it."""
    return content_in(prompt.additional_kwargs.get(SHOWN_CONTENT) or prompt.content)


def _item_in(block: Any) -> str | File | None:
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "image_url", "image_url": str(url) | {"url": str(url)}}:
            return file_at(url, "image/*" if is_web_address(url) else None)
        case {"type": "image" | "audio" | "video" | "file" as kind}:
            media_type = block.get("mime_type") or (ANY_MEDIA if kind == "file" else f"{kind}/*")
            name = (block.get("extras") or {}).get("filename")
            if isinstance(data := block.get("base64"), str):
                return File(media_type, base64=data, name=name)
            return file_at(str(block.get("url")), media_type, name)
    return None


def plain_text(content: Content) -> str | None:
    """All of it as one string, unless it has a file."""
    texts = [item for item in content if isinstance(item, str)]
    return "".join(texts) if len(texts) == len(content) else None


def blocks_of(content: Content) -> str | list[Json]:
    """The content of a LangChain message."""
    if len(content) < 2 and (text := plain_text(content)) is not None:
        return text
    return [{"type": "text", "text": item} if isinstance(item, str) else _block_of(item) for item in content]


def _block_of(file: File) -> Json:
    extras = {"filename": file.name} if file.name else None
    return present(type=file.kind, mime_type=file.media_type, url=file.url, base64=file.base64, extras=extras)


def sources_in(blocks: Iterable[Json]) -> list[Json]:
    """The `url` and `title` of each page that a message cites. A page will link to them, so only the web counts."""
    sources: dict[str, Json] = {}
    for block in blocks:
        for note in [*(block.get("annotations") or ()), *(block.get("citations") or ())]:
            if isinstance(note, dict) and is_web_address(url := note.get("url")):
                sources.setdefault(str(url), present(url=url, title=note.get("title") or None))
    return list(sources.values())
