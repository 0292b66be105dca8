"""Follows the tutorial and the how-to pages as a reader would: their files, on `langgraph dev`, with a mock model."""

import doctest
import json
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

import httpx
import msgspec
import pytest

import langgraph_client
from langgraph_client import get_sync_client, thread_id_for
from langgraph_client.errors import NotFoundError, PermissionDeniedError
from servers import real_server
from tests.manual.model import mock_model
from tests.support.manual import BLOCKS, GUIDES, PROGRAMS
from tests.support.programs import environment, python
from tests.ui.conftest import AiSdk, text_in

pytestmark = [pytest.mark.real_server, pytest.mark.timeout(600)]

WITH_AUTH = "multi-user.md"
FEWEST_RIGHTS = """

@auth.on(resources="threads", actions=["search", "update", "delete"])
async def refuse_a_guest(ctx, value):
    return ctx.user.identity != "guest" and await keep_to_owner(ctx, value)
"""
FOLLOWING = dict(pairwise(BLOCKS))
GRAPHS = {name for block in BLOCKS if block.language == "json" for name in json.loads(block.code).get("graphs", ())}


@contextmanager
def project_of(pages, directory, more_auth="", **variables):
    """Saves the pages' files, with one `langgraph.json` for all, and gives the URL of a server that runs them."""
    config = {"graphs": {}}
    for block in (block for block in BLOCKS if block.page in pages):
        if block.file:
            (directory / block.file).write_text(block.code + more_auth * (block.file == "auth.py"), encoding="utf-8")
        elif block.language == "json":
            shown = json.loads(block.code)
            config |= shown | {"graphs": config["graphs"] | shown["graphs"]}
    for package in (langgraph_client, msgspec):  # a reader has installed the client beside the server
        (directory / package.__name__).symlink_to(package.__path__[0])
    (directory / "langgraph.json").write_text(json.dumps(config))
    with (
        mock_model() as model,
        real_server("manual", env={"SERVER_DIRECTORY": str(directory), **model, **variables}) as url,
    ):
        yield url


def follow(page, url, directory, **variables):
    """Runs the page's programs in order. Each must print the text block that follows it, where `...` is anything."""
    for block in (block for block in PROGRAMS if block.page == page and not block.file):
        configs = [each for each in BLOCKS if (each.page, each.language) == (page, "json") and each.line < block.line]
        named = set(re.findall(r'"(\w+)"', block.code)) & GRAPHS
        assert named <= json.loads(configs[-1].code)["graphs"].keys(), f"{block} needs a graph that is not served"
        printed, shown = python("-W", "error", "-c", block.code, url=url, cwd=directory, **variables), FOLLOWING[block]
        assert shown.language == "text", f"{block} does not show what it prints"
        assert doctest.OutputChecker().check_output(shown.code, printed, doctest.ELLIPSIS), f"{block}:\n{printed}"


@contextmanager
def backend(target, url, directory, *options, **variables):
    """Gives an HTTP client of a backend that uvicorn serves. Each request has a new connection, so any worker's."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", target, "--fd", str(listener.fileno()), *options]
        settings = {"cwd": directory, "env": environment(url, **variables), "pass_fds": [listener.fileno()]}
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with (
            httpx.Client(base_url=address, headers={"connection": "close"}, timeout=120, verify=False) as browser,
            subprocess.Popen(command, **settings) as process,
        ):
            try:
                yield browser
            finally:
                process.send_signal(signal.SIGINT)  # so that it ends its workers too


def email_with_approval(browser, chat):
    page = AiSdk()
    browser.post("/api/chat", json=page.body(chat, [page.message("user", "Email the report to Ana")]))
    stored = browser.get(f"/api/chat/{chat}/messages").json()
    assert stored[-1]["parts"][-1]["state"] == "approval-requested"
    assert text_in(browser.post("/api/chat", json=page.approving(chat, stored)).text) == "I have sent Ana the report."


def chat_with_the_fewest_rights(client):
    """Those that the Guarantees page lists for any chat."""
    for transport in ("sse", "runs"):
        with client.threads.stream(assistant_id="assistant", transport=transport) as thread:
            assert str(thread.run.send("Email the report to Ana").text) == ""
        with client.threads.stream(thread.thread_id, assistant_id="assistant", transport=transport) as thread:
            run = thread.run.decide([approval.approve() for approval in thread.approvals])
            assert str(run.text) == "I have sent Ana the report."
            with pytest.raises(PermissionDeniedError):
                thread.run.send("Make it one sentence", idempotency_key="needs the list")


@pytest.mark.parametrize(("transport", "error"), [("sse", NotFoundError), ("websocket", PermissionDeniedError)])
def test_a_named_transport_does_not_fall_back(no_protocol_url, transport, error):
    with (
        get_sync_client(url=no_protocol_url) as client,
        client.threads.stream(assistant_id="chat", transport=transport) as thread,
        pytest.raises(error),
    ):
        thread.run.send("hi")


def test_each_guide_prints_what_it_shows(tmp_path):
    pages = sorted(GUIDES - {WITH_AUTH})
    with project_of(pages, tmp_path) as url, ThreadPoolExecutor() as pool:
        for guide in [pool.submit(follow, page, url, tmp_path) for page in pages]:
            guide.result()
        assert python("-c", PROGRAMS[1].code, url=url) == "\nI have sent Ana the report.\n"
        with backend("web:app", url, tmp_path) as browser:
            email_with_approval(browser, "first")


def test_the_multi_user_backend_keeps_each_user_to_their_own_threads(tmp_path):
    secret = {"TOKEN_SECRET": "thirty-two bytes, for this test alone"}

    def bearer(user):
        token = python("-c", f"from tokens import token_for; print(token_for({user!r}))", cwd=tmp_path, **secret)
        return {"authorization": f"Bearer {token.strip()}"}

    with (
        project_of(["tutorial.md", WITH_AUTH], tmp_path, FEWEST_RIGHTS, **secret) as url,
        backend("backend:app", url, tmp_path, "--workers", "2", **secret) as browser,
    ):
        follow(WITH_AUTH, url, tmp_path, **secret)
        ana, ben = bearer("ana"), bearer("ben")
        assert browser.get("/api/chat/trip/messages").status_code == 401
        assert browser.get("/api/chat/trip/messages", headers={"authorization": "Bearer ana"}).status_code == 401

        browser.headers.update(ana)
        email_with_approval(browser, "trip")
        question = {"id": "asked twice", "text": "What is the weather in Paris?"}
        answers = [browser.post("/ask/trip", json=question).json() for _ in range(2)]
        assert answers == [{"text": "It is sunny in Paris.", "approvals": []}] * 2
        assert [message["role"] for message in browser.get("/api/chat/trip/messages").json()].count("user") == 2

        paused = browser.post("/ask/work", json={"id": "1", "text": "Email the report to Ana"}).json()
        assert [approval["name"] for approval in paused["approvals"]] == ["send_email"]
        assert browser.post("/ask/work", json={"id": "2", "text": "Yes"}).status_code == 409

        assert browser.get("/api/chat/trip/messages", headers=ben).json() == []
        with get_sync_client(url=url, headers=ana) as client:
            assert client.threads.get(thread_id_for("ana", "trip"))["metadata"]["owner"] == "ana"
            with pytest.raises(NotFoundError):
                client.with_options(headers=ben).threads.get(thread_id_for("ana", "trip"))
            chat_with_the_fewest_rights(client.with_options(headers=bearer("guest")))
