"""A run's frames as a plain iterator, for a web framework to write."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator

from langgraph_client import Run, SyncRun
from langgraph_client.errors import InvalidInputError

from ._encoder import Encoder


def frames_of(run: Run | SyncRun, encoder: Encoder) -> AsyncIterator[str] | Iterator[str]:
    if isinstance(run, Run):
        return _async_frames(run, encoder)
    if isinstance(run, SyncRun):
        return _sync_frames(run, encoder)
    raise InvalidInputError(f"Expected the run that `send` or `start` gives, not a {type(run).__name__}.")


async def _async_frames(run: Run, encoder: Encoder) -> AsyncIterator[str]:
    encoder.open(run)
    try:
        async for part in run.parts:
            encoder.feed(part)
            for frame in encoder.take():
                yield frame.decode()
    except Exception as error:
        encoder.end(error)
    else:
        encoder.end()
    for frame in encoder.take():
        yield frame.decode()


def _sync_frames(run: SyncRun, encoder: Encoder) -> Iterator[str]:
    encoder.open(run)
    try:
        for part in run.parts:
            encoder.feed(part)
            yield from map(bytes.decode, encoder.take())
    except Exception as error:
        encoder.end(error)
    else:
        encoder.end()
    yield from map(bytes.decode, encoder.take())
