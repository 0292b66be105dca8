import asyncio
import json
import os
import shutil
import socket
import subprocess
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette

from examples.web_chat.build import node_modules
from langgraph_client import get_client, thread_id_for
from langgraph_client.ui import ag_ui_app, ai_sdk_app
from tests.ui.backend import user_of

# Taken before the tests clear them: reaching a package index may need a proxy.
PROXIES = {name: value for name, value in os.environ.items() if name.upper().endswith("_PROXY")}
STAYS = {"on_disconnect": "continue"}  # most tests hang up to have a live run. `leaving=None` gives the default.


@pytest.fixture(scope="session")
def judges(node, tmp_path_factory):
    """A folder with the scripts of `judges`, and their packages."""
    folder = shutil.copytree(Path(__file__).with_name("judges"), tmp_path_factory.mktemp("node") / "judges")
    (folder / "node_modules").symlink_to(node_modules(folder / "package.json"))
    return folder


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="session")
def call(judges):
    """Calls a method of a page in `judges/pages.mjs`."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with running("node", judges / "main.mjs", **pipes) as node:

        def call(page, method, *arguments):
            print(json.dumps([page, method, arguments]), file=node.stdin, flush=True)
            reply = json.loads(node.stdout.readline())
            assert (reply.get("error"), reply["warnings"]) == (None, [])
            return reply.get("result")

        yield call


async def eventually(check):
    while not check():
        await asyncio.sleep(0.02)


def events_in(body):
    lines = (frame.removeprefix("data: ") for frame in body.split("\n\n") if frame.startswith("data: {"))
    return [json.loads(line) for line in lines]


def text_in(body):
    return "".join(
        event["delta"] for event in events_in(body) if event["type"] in ("text-delta", "TEXT_MESSAGE_CONTENT")
    )


class AiSdk:
    """Requests as written by hand, which is how one that no client would send gets made."""

    app = staticmethod(ai_sdk_app)

    def body(self, chat, messages, **more):
        return {"id": chat, "messages": messages, "trigger": "submit-message", **more}

    def message(self, role, text, id=None):
        return {"id": id or str(uuid4()), "role": role, "parts": [{"type": "text", "text": text}]}

    def file(self, url):
        return {**self.message("user", ""), "parts": [{"type": "file", "mediaType": "image/png", "url": url}]}

    def call_ids(self, stored):
        return [part["toolCallId"] for part in stored[-1]["parts"] if "toolCallId" in part]

    def result(self, call_id, text):
        part = {"type": "tool-any", "toolCallId": call_id, "state": "output-available", "input": {}, "output": text}
        return {**self.message("assistant", ""), "parts": [part]}

    def approving(self, chat, stored, approved=True):
        for part in stored[-1]["parts"]:
            if "approval" in part:
                part |= {"state": "approval-responded", "approval": {**part["approval"], "approved": approved}}
        return self.body(chat, stored, messageId=stored[-1]["id"])

    def editing(self, chat, message):
        return self.body(chat, [message], messageId=message["id"])

    def regenerating(self, chat, message):
        return self.body(chat, [message], trigger="regenerate-message")

    def failure_in(self, body):
        return next((event["errorText"] for event in events_in(body) if event["type"] == "error"), None)

    def has_ended(self, body):
        return events_in(body)[-1]["type"] == "finish" and body.endswith("data: [DONE]\n\n")


class AgUi:
    app = staticmethod(ag_ui_app)

    def body(self, chat, messages, **more):
        return {"threadId": chat, "runId": str(uuid4()), "messages": messages, **more}

    def message(self, role, text, id=None):
        return {"id": id or str(uuid4()), "role": role, "content": text}

    def file(self, url):
        return self.message("user", [{"type": "image", "source": {"type": "url", "value": url}}])

    def call_ids(self, stored):
        return [call["id"] for message in stored for call in message.get("toolCalls", [])]

    def result(self, call_id, text):
        return {**self.message("tool", text), "toolCallId": call_id}

    def approving(self, chat, stored, approved=True):
        ids = [interrupt["id"] for interrupt in stored[-1]["metadata"]["interrupts"]]
        resume = [{"interruptId": id, "status": "resolved", "payload": {"approved": approved}} for id in ids]
        return self.body(chat, stored, resume=resume)

    def editing(self, chat, message):
        return self.body(chat, [message])

    regenerating = editing

    def failure_in(self, body):
        return next((event["message"] for event in events_in(body) if event["type"] == "RUN_ERROR"), None)

    def has_ended(self, body):
        return events_in(body)[-1]["type"] in ("RUN_FINISHED", "RUN_ERROR")


@pytest.fixture(params=[AiSdk, AgUi], ids=["ai-sdk", "ag-ui"])
def protocol(request):
    return request.param()


class Site:
    """An app at `/chat` on a real socket, and one chat of the user `ana`."""

    def __init__(self, protocol, client, server, http):
        self.protocol, self.client, self.server, self.http = protocol, client, server, http
        self.chat = str(uuid4())
        self.url = str(http.base_url.join("/chat"))
        self.thread_id = thread_id_for("ana", self.chat)

    def saying(self, text, *earlier, **more):
        return self.protocol.body(self.chat, [*earlier, self.protocol.message("user", text)], **more)

    async def post(self, body, user="ana"):
        return await self.http.post("/chat", json=body, headers={"x-user": user})

    async def say(self, text, *earlier, **more):
        return await self.post(self.saying(text, *earlier, **more))

    async def ask(self, route, user="ana"):
        method = "POST" if route == "stop" else "GET"
        return await self.http.request(method, f"/chat/{self.chat}/{route}", headers={"x-user": user})

    async def stored(self):
        return (await self.ask("messages")).json()

    async def runs(self):
        return await self.client.runs.list(self.thread_id)

    async def outbox(self):
        found = await self.client.store.search_items(["outbox", self.thread_id])
        return [item["value"]["action"] for item in found["items"]]

    async def is_idle(self):
        """Wait until the app has done all that its requests set off."""
        await eventually(lambda: not self.server.server_state.tasks)

    async def leave_at(self, text, body):
        """Post, read until `text` comes, and hang up."""
        async with self.http.stream("POST", "/chat", json=body) as response:
            received = ""
            async for piece in response.aiter_text():
                if text in (received := received + piece):
                    return received
        raise AssertionError(f"{text!r} never came: {received}")


@pytest.fixture
async def site(protocol):
    async with AsyncExitStack() as stack:

        async def site(url, assistant_id="assistant", client_options=None, leaving=STAYS, **settings):
            client = await stack.enter_async_context(get_client(url=url, **(client_options or {})))
            app = Starlette()
            protocol.app(client, assistant_id, **{"user": user_of, **(leaving or {}), **settings}).add_to(app, "/chat")
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(
                uvicorn.Config(app, log_config=None, ws="none", lifespan="off", timeout_keep_alive=600)
            )
            server.config.load()
            server.lifespan = server.config.lifespan_class(server.config)
            await server.startup([listener])
            stack.push_async_callback(lambda: asyncio.wait_for(server.shutdown(), 30))
            options = {"headers": {"x-user": "ana"}, "timeout": 60, "verify": False}
            http = httpx.AsyncClient(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", **options)
            return Site(protocol, client, server, await stack.enter_async_context(http))

        yield site
