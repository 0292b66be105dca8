"""Runs real LangGraph servers, for tests, recordings and benchmarks. `serve` says what each one is."""

from __future__ import annotations

import os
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

# Our end of its stdin closes however we die, and the server's process group then goes too.
_TIED_TO_US = '{ read -r; kill -KILL 0; } <&0 & exec bash "$@" </dev/null'


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def real_server(
    name: str = "reference", release: str = "", *, env: Mapping[str, str] | None = None, port: int | None = None
) -> Iterator[str]:
    """Start a server, by default on a free loopback port, and give its URL. Leaving the block kills it."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as directory, Path(directory, "server.log").open("wb") as log:
        process = subprocess.Popen(
            ["bash", "-c", _TIED_TO_US, "bash", str(Path(__file__).with_name("serve")), name, str(port), release],
            env={**os.environ, "TMPDIR": directory, **(env or {})},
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
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


def _wait_until_ready(url: str, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    with httpx.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if http.get(f"{url}/ok").is_success:
                    return
            time.sleep(0.2)
    raise RuntimeError(f"the LangGraph server did not start:\n{log.read_text()[-4000:]}")
