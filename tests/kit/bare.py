"""A client of bare HTTP, so that the kit is tested without the code that it will test."""

import json
import uuid
from contextlib import asynccontextmanager

import httpx
from websockets.asyncio.client import connect

from fake_server.record import GREETING
from fake_server.wire import CHANNELS, RUN_OPTIONS, frames

HI = {"messages": GREETING}


def is_end(event):
    return event["method"] == "lifecycle" and not event["params"]["namespace"] and data(event)["event"] != "running"


def data(event):
    return event["params"]["data"]


def of(method, events):
    return [data(event) for event in events if event["method"] == method]


def tokens(events):
    return [entry["delta"]["text"] for entry in of("messages", events) if "text" in entry.get("delta", {})]


def texts(state):
    contents = [message["content"] for message in state["messages"]]
    return [c if isinstance(c, str) else "".join(block.get("text", "") for block in c) for c in contents]


async def until_end(events):
    seen = []
    async for event in events:
        seen.append(event)
        if is_end(event):
            break
    return seen


class Bare(httpx.AsyncClient):
    """One thread. Paths are relative to it."""

    def __init__(self, url, thread_id=None, user=None):
        self.thread_id = thread_id or str(uuid.uuid4())
        self.address = f"{url}/threads/{self.thread_id}"
        self.credentials = {"Authorization": f"Bearer {user}"} if user else {}
        super().__init__(base_url=self.address, headers=self.credentials, trust_env=False, timeout=20, verify=False)

    async def read(self, path, **params):
        return (await self.get(path or self.address, params=params)).raise_for_status().json()

    async def command(self, method, **params):
        return (await self.post("/commands", json={"id": 1, "method": method, "params": params})).json()

    async def start(self, assistant_id="agent", input=HI, **params):
        return (await self.command("run.start", assistant_id=assistant_id, input=input, **params))["result"]["run_id"]

    async def play(self, assistant_id="agent", input=HI, **params):
        """Run by command, to the end."""
        run_id = await self.start(assistant_id, input, **params)
        await self.read(f"/runs/{run_id}/join")
        return run_id

    async def create(self, assistant_id="agent", route="", **body):
        body = {"assistant_id": assistant_id, **RUN_OPTIONS, **body}
        return await self.post(f"/runs{route}", json=body)

    async def wait(self, assistant_id="agent", **body):
        """Run by the run routes, to the end."""
        return (await self.create(assistant_id, "/wait", stream_mode="values", **body)).raise_for_status().json()

    async def run_frames(self, assistant_id="agent", **body):
        return [frame async for frame in frames(await self.create(assistant_id, "/stream", **body))]

    async def join(self, run_id, last_id="-1"):
        response = await self.get(f"/runs/{run_id}/stream", headers={"Last-Event-ID": last_id} if last_id else {})
        return [frame async for frame in frames(response)]

    @asynccontextmanager
    async def events(self, **subscription):
        async with self.stream("POST", "/stream/events", json=CHANNELS | subscription) as response:
            yield (frame["data"] async for frame in frames(response))

    async def watch(self, assistant_id="agent", input=HI, **subscription):
        """The live events of a thread's first run."""
        async with self.events(**subscription) as events:
            await self.start(assistant_id, input)
            return await until_end(events)

    @asynccontextmanager
    async def socket(self, method="subscription.subscribe", **params):
        async with connect(
            f"ws{self.address.removeprefix('http')}/stream/events",
            additional_headers=self.credentials,
            proxy=None,
            close_timeout=0,
        ) as socket:
            await socket.send(json.dumps({"id": 1, "method": method, "params": CHANNELS | params}))
            yield socket
