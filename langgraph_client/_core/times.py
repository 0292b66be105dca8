"""The server's clock, as its ids show it."""

from __future__ import annotations

from uuid import UUID


def creation_ms(uuid: str) -> int | None:
    """When a UUID was made, if it is of the version that says."""
    try:
        parsed = UUID(uuid)
    except ValueError:
        return None
    return parsed.int >> 80 if parsed.version == 7 else None
