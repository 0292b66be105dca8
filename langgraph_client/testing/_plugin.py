"""The pytest plugin. Starlette and uvicorn are imported only when a test asks for the fixture."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from ._server import FakeServer


@pytest.fixture
def langgraph_server() -> Iterator[FakeServer]:
    """A listening `FakeServer` of this test's own, with no agents yet."""
    with FakeServer() as server:
        yield server
