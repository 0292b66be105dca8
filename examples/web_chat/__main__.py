"""Serves the web chat, on a scripted agent or on a LangGraph server of yours."""

import argparse
import asyncio
import shutil
import socket
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from langgraph_client import LangGraphClient, RetryPolicy, get_client
from langgraph_client.errors import APIConnectionError, LangGraphError
from langgraph_client.testing import FakeServer, demo_assistant

from .backend import create_app
from .build import build


async def problem_with(client: LangGraphClient, url: str, assistant_id: str) -> str | None:
    try:
        await client.with_options(retry=RetryPolicy(max_attempts=1)).assistants.get_graph(assistant_id)
    except APIConnectionError as error:
        return f"Cannot reach a LangGraph server at {url}: {error}\nStart it, or check --url.\n"
    except LangGraphError as error:
        return f"Cannot use the assistant {assistant_id!r}: {error}\nCheck --url and --assistant.\n"
    return None


async def serve(url: str | None, assistant_id: str, listener: socket.socket) -> str | None:
    """Gives the reason if it cannot."""
    async with AsyncExitStack() as stack:
        site = Path(stack.enter_context(TemporaryDirectory()))
        url = url or stack.enter_context(FakeServer({assistant_id: demo_assistant()})).url
        client = await stack.enter_async_context(get_client(url=url))
        if problem := await problem_with(client, url, assistant_id):
            return problem
        build(site)
        app = create_app(client, assistant_id, site)
        print(f"Open http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).serve([listener])
    return None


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
        if problem := asyncio.run(serve(arguments.url, arguments.assistant, listener)):
            parser.exit(1, problem)


if __name__ == "__main__":
    main()
