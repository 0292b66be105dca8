"""Runs real LangGraph servers, for tests, recordings and benchmarks. `serve` and `deploy` say what each one is."""

from __future__ import annotations

import os
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

START_TIMEOUT = 600  # the first start installs the server
HERE = Path(__file__).parent

# Our end of its stdin closes however we die, and the server's process group then gets the signal.
_TIED_TO_US = '{ read -r; kill -"$0" 0; } <&0 & exec bash "$@" </dev/null'


def free_port() -> int:
    """One below the range that the system hands out, so that no other socket takes it while a server starts."""
    while True:
        port = 20000 + secrets.randbelow(12000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextmanager
def real_server(
    name: str = "reference", release: str = "", *, env: Mapping[str, str] | None = None, port: int | None = None
) -> Iterator[str]:
    """Start a server, by default on a free loopback port, and give its URL. Leaving the block kills it."""
    port = port or free_port()
    with _running([str(HERE / "serve"), name, str(port), release], port, env or {}, signal.SIGKILL) as url:
        yield url


@contextmanager
def deployment(name: str, *, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Start `pg` or `aegra` with the field graphs, on PostgreSQL and Redis, as two workers behind nginx."""
    port = free_port()
    # PostgreSQL may run as another user, who could not enter our own scratch folder.
    settings = {"GRAPHS": str(HERE / "field"), "WORKERS": "2", "TMPDIR": "/tmp", **(env or {})}
    with _running([str(HERE / "deploy"), name, str(port)], port, settings, signal.SIGTERM) as url:
        yield url


@contextmanager
def _running(command: list[str], port: int, env: Mapping[str, str], stop: signal.Signals) -> Iterator[str]:
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as directory, Path(directory, "server.log").open("wb") as log:
        process = subprocess.Popen(
            ["bash", "-c", _TIED_TO_US, stop.name, *command],
            env={**os.environ, "TMPDIR": directory, **env},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            _wait_until_ready(url, process, Path(log.name))
            yield url
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, stop)
            process.communicate()


def _wait_until_ready(url: str, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if not http.get(f"{url}/ok").is_server_error:  # Aegra has no such route
                    return
            time.sleep(0.2)
    raise RuntimeError(f"the LangGraph server did not start:\n{log.read_text()[-4000:]}")
