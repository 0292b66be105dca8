"""What a transport does: bring a thread's events. Commands, broken connections and repeats are handled above it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol


class EventSink(Protocol):
    """Where a transport puts what it receives."""

    def deliver(self, events: Sequence[bytes | str]) -> None:
        """Hand over events, each as its JSON text.

        Deliver an empty list once the subscription is in place, and for every sign of life after that: a connection
        that delivers nothing for `idle_timeout` is replaced.
        """

    def on_abort(self, unblock: Callable[[], object]) -> AbstractContextManager[None]:
        """Wrap a sync transport's blocking reads in this, so that another thread can end them by calling `unblock`."""


class AsyncTransport(Protocol):
    """The thread protocol's events, for one thread. Pass a factory that takes a `TransportContext` as `transport=`.

    Raise the errors of `langgraph_client.errors`, httpx's, or `OSError`.
    """

    async def listen(self, channels: Sequence[str], sink: EventSink) -> None:
        """Subscribe from the start of the thread, and deliver events until the connection ends."""

    async def aclose(self) -> None:
        """Free what the transport holds. It is called once, after every `listen` has been stopped."""
