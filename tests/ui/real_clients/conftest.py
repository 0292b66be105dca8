"""`ai` 6 and 7 and `@ag-ui/client` build the messages, from two backend processes in front of the field server."""

import socket
import sys
from contextlib import ExitStack
from uuid import uuid4

import pytest

from langgraph_client import get_sync_client, thread_id_for
from tests.support.programs import ROOT
from tests.ui.conftest import running
from tests.ui.pages import Page

APPROVE, REJECT = {"approved": True}, {"approved": False, "reason": "not today"}
TO_A, TO_B = (f"send_email({name}@example.com, hi)" for name in "ab")
CLIENTS = ["ai6", "ai7", "ag-ui"]
each_protocol = pytest.mark.parametrize("client", ["ai7", "ag-ui"])


@pytest.fixture(scope="package")
def backends(field_url):
    with ExitStack() as stack:
        urls = []
        for _ in range(2):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                command = [sys.executable, "-m", "tests.ui.backend", field_url, str(listener.fileno())]
                stack.enter_context(running(*command, cwd=ROOT, pass_fds=[listener.fileno()]))
                urls.append(f"http://127.0.0.1:{listener.getsockname()[1]}")
        yield urls


@pytest.fixture(scope="package")
def agent_server(field_url):
    with get_sync_client(url=field_url) as client:
        yield client


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def chat_id():
    return f"a chat/{uuid4()}"


@pytest.fixture
def open_page(call, backends, client, chat_id):
    def open_page(graph="assistant", *, backend=0, **tools):
        return Page(call, client, f"{backends[backend]}/{client}/{graph}", chat_id, "ana", tools)

    return open_page


@pytest.fixture
def outbox(agent_server, chat_id):
    def outbox():
        found = agent_server.store.search_items(["outbox", thread_id_for("ana", chat_id)])
        return sorted(item["value"]["action"] for item in found["items"])

    return outbox


@pytest.fixture
def go_on(agent_server, chat_id):
    """Lets the model that hesitates finish its reply."""
    return lambda: agent_server.store.put_item(["gate"], thread_id_for("ana", chat_id), {"open": True})
