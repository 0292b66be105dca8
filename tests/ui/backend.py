"""Usage: backend.py AGENT_SERVER_URL DESCRIPTOR. Serves `/{client}/{graph}` on a listening socket that it inherits."""

import socket
import sys
from functools import partial

import uvicorn
from starlette.applications import Starlette

from langgraph_client import get_client
from langgraph_client.ui import ag_ui_app, ai_sdk_app

APPS = {
    "ai6": ai_sdk_app,
    "ai7": partial(ai_sdk_app, sdk_version=7),
    "ag-ui": partial(ag_ui_app, on_disconnect="continue"),
}
GRAPHS = """
assistant assistant_openai guarded hesitant illustrated mailer_nested panel payment payment_delegated
proposer team thorough interview versatile
"""


async def user_of(request):
    return request.headers.get("x-user")


if __name__ == "__main__":
    client, app = get_client(url=sys.argv[1]), Starlette()
    for name, make in APPS.items():
        for graph in GRAPHS.split():
            make(client, graph, user=user_of, accept_file=lambda file: True).add_to(app, f"/{name}/{graph}")
        for graph in ("assistant", "wrapped_tool"):
            make(client, graph, user=user_of, transport="sse").add_to(app, f"/{name}/{graph}_on_sse")
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_keep_alive=600)).run(
        [socket.socket(fileno=int(sys.argv[2]))]
    )
