"""Each server, and each measurement, gets a process of its own."""

from __future__ import annotations

import asyncio
import multiprocessing
import resource
import socket
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")

_FRESH = multiprocessing.get_context("spawn")


def allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 20_000)), hard))


@contextmanager
def serving(serve: Callable[..., None], *arguments: object) -> Iterator[str]:
    """Run `serve(listener, *arguments)` on a free loopback port, and give its URL."""
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = _FRESH.Process(target=serve, args=(listener, *arguments), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()


def isolated(measure: Callable[..., Coroutine[Any, Any, T]], *arguments: object, **options: object) -> T:
    with ProcessPoolExecutor(1, _FRESH) as executor:
        return executor.submit(_run, measure, arguments, options).result()


def _run(
    measure: Callable[..., Coroutine[Any, Any, T]], arguments: tuple[object, ...], options: dict[str, object]
) -> T:
    return asyncio.run(measure(*arguments, **options))
