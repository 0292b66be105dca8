"""The server's clock, as its ids show it."""

from __future__ import annotations

from uuid import UUID

Position = tuple[int, int]
"""A millisecond, and a count within it."""

_GREGORIAN_TICKS = 0x01B21DD213814000  # tenths of a microsecond, from a UUID's epoch to Unix's


def creation_ms(uuid: str) -> int | None:
    """When a UUID was made, if it is of the version that says."""
    try:
        parsed = UUID(uuid)
    except ValueError:
        return None
    return parsed.int >> 80 if parsed.version == 7 else None


def position_of(event_id: bytes) -> Position | None:
    """The place in the server's log that an event's id names, on either wire, if it names one."""
    milliseconds, _, rest = event_id.partition(b"-")
    count = rest.partition(b".")[0]
    is_place = milliseconds.isdigit() and count.isdigit() and len(event_id) < 64
    return (int(milliseconds), int(count)) if is_place else None


def checkpoint_id_at(seconds: float) -> str:
    """An id that sorts between the checkpoints from before and after this time. Theirs are UUIDs of version 6."""
    ticks = int(seconds * 10**7) + _GREGORIAN_TICKS
    return str(UUID(int=(ticks >> 12) << 80 | (0x6000 | ticks & 0xFFF) << 64 | 0x8000 << 48))
