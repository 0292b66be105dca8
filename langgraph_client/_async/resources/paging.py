"""Reading every page of a search."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from typing import Any, TypeVar

from langgraph_client._core.options import require_number
from langgraph_client.errors import ProtocolError

T = TypeVar("T")

PAGE_SIZE = 100


async def walk(
    page: Callable[[int, T | None], Awaitable[list[T]]], page_size: int, identity: Callable[[T], Hashable]
) -> AsyncIterator[T]:
    """The items of every page, up to an empty one: a server may cut a page short, by count or by size.

    Args:
        page: Gets the count of items so far, and the last of them.
        page_size: How many items it asks for.
        identity: An item's id, or `None` if that was not selected. Records that are added meanwhile push others
            onto the next page, and those are not given twice.
    """
    require_number("page_size", page_size, above=0)
    offset, last = 0, None
    seen: set[Hashable] = set()
    stale_ids = None  # of the previous page, if it had nothing new
    while items := await page(offset, last):
        ids = [identity(item) for item in items]
        if ids == stale_ids:
            if len(items) < page_size:
                return  # the server does not page, and this is all that it has
            raise ProtocolError("The server sends the same page whichever is asked for.")
        offset, last = offset + len(items), items[-1]
        new = [item for item, item_id in zip(items, ids, strict=True) if item_id is None or item_id not in seen]
        stale_ids = None if new else ids
        seen.update(ids)
        for item in new:
            yield item


def by_offset(
    search: Callable[..., Awaitable[list[Any]]], arguments: Mapping[str, Any], id_key: str
) -> AsyncIterator[Any]:
    """Walk `search`, given the `locals()` of a method that has its filters and a `page_size`."""
    filters = {name: value for name, value in arguments.items() if name != "self"}
    page_size = filters.pop("page_size")
    return walk(
        lambda offset, _: search(limit=page_size, offset=offset, **filters), page_size, lambda item: item.get(id_key)
    )
