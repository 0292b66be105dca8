"""Serves the web chat, on a scripted agent or on a LangGraph server of yours."""

import argparse
import asyncio
import shutil
import socket
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from langgraph_client import get_client
from langgraph_client.testing import FakeServer, demo_assistant

from .backend import create_app
from .build import build


async def serve(url: str | None, assistant_id: str, listener: socket.socket) -> None:
    async with AsyncExitStack() as stack:
        site = Path(stack.enter_context(TemporaryDirectory()))
        build(site)
        url = url or stack.enter_context(FakeServer({assistant_id: demo_assistant()})).url
        app = create_app(await stack.enter_async_context(get_client(url=url)), assistant_id, site)
        print(f"Open http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).serve([listener])


def main() -> None:
    parser = argparse.ArgumentParser(prog="examples/web_chat/start", description=__doc__)
    parser.add_argument("--url", help="a LangGraph server, whose key is read from LANGGRAPH_API_KEY")
    parser.add_argument("--assistant", default="agent", help="its assistant or graph (default: agent)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one (default: 8000)")
    arguments = parser.parse_args()
    if not shutil.which("npm"):
        parser.exit(1, "Building the page needs Node 20 or newer, with npm.\n")
    try:
        listener = socket.create_server(("127.0.0.1", arguments.port))
    except (OSError, OverflowError) as error:
        parser.exit(1, f"Cannot listen on port {arguments.port}: {error}. Choose another with --port.\n")
    with listener, suppress(KeyboardInterrupt):
        asyncio.run(serve(arguments.url, arguments.assistant, listener))


if __name__ == "__main__":
    main()
