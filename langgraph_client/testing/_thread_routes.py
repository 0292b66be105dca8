"""The routes of threads and their state, and those that describe the server."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from ._checkpoints import Checkpoint
from ._graph import new_id, now
from ._http import Routes, backend_of, body_of, flag, reply, thread_of, whole_number
from ._messages import Json
from ._requests import Refusal, check_objects, given_checkpoint_id

route = Routes()


@route("GET", "/ok")
async def ok(request: Request) -> Response:
    return reply({"ok": True, "services": {}})


@route("GET", "/info")
async def info(request: Request) -> Response:
    flags = {"assistants": False, "crons": False, "langsmith": False}
    return reply(
        {"version": "0.18.0", "langgraph_py_version": "1.3.6", "flags": flags, "host": {"kind": "self-hosted"}}
    )


@route("GET", "/assistants/{assistant_id}/graph")
async def get_graph(request: Request) -> Response:
    agent = backend_of(request).threads.agent(request.path_params["assistant_id"])
    return reply(agent.graph.drawing(xray=flag(request, "xray")))


@route("POST", "/threads")
async def create_thread(request: Request) -> Response:
    body, threads = await body_of(request), backend_of(request).threads
    thread_id = str(body.get("thread_id") or new_id())
    check_objects(body, "metadata")
    if (existing := threads.find(thread_id)) and body.get("if_exists") == "do_nothing":
        return reply(existing.record)
    return reply(threads.create(thread_id, body.get("metadata") or {}).record)


@route("GET", "/threads/{thread_id}")
async def get_thread(request: Request) -> Response:
    return reply(thread_of(request).record)


@route("PATCH", "/threads/{thread_id}")
async def update_thread(request: Request) -> Response:
    thread, body = thread_of(request), await body_of(request)
    check_objects(body, "metadata")
    thread.record |= {"metadata": thread.record["metadata"] | (body.get("metadata") or {}), "updated_at": now()}
    if "return=minimal" in request.headers.get("prefer", ""):
        return Response(status_code=204)
    return reply(thread.record)


@route("DELETE", "/threads/{thread_id}")
async def delete_thread(request: Request) -> Response:
    backend_of(request).threads.delete(thread_of(request))
    return Response(status_code=204)


@route("POST", "/threads/{thread_id}/copy")
async def copy_thread(request: Request) -> Response:
    return reply(backend_of(request).threads.copy(thread_of(request)).record)


@route("GET", "/threads/{thread_id}/state")
@route("GET", "/threads/{thread_id}/state/{checkpoint_id}")
async def get_state(request: Request) -> Response:
    checkpoint_id = request.path_params.get("checkpoint_id")
    return reply(thread_of(request).state(checkpoint_id, subgraphs=flag(request, "subgraphs")))


@route("POST", "/threads/{thread_id}/state/checkpoint")
async def post_state_at_checkpoint(request: Request) -> Response:
    body = await body_of(request)
    if not isinstance(body.get("checkpoint"), dict):
        raise Refusal(422, "checkpoint must be an object")
    subgraphs = bool(body.get("subgraphs"))
    return reply(thread_of(request).state(given_checkpoint_id(body), _namespace_in(body), subgraphs=subgraphs))


@route("POST", "/threads/{thread_id}/state")
async def update_state(request: Request) -> Response:
    thread, body = thread_of(request), await body_of(request)
    check_objects(body, "checkpoint")
    if not (graph_id := thread.record["metadata"].get("graph_id")):
        raise Refusal(400, f"Thread {thread.id!r} has no assigned graph ID.")
    agent = backend_of(request).threads.agent(graph_id)
    head = thread.update_state(agent, body.get("values"), body.get("as_node"), given_checkpoint_id(body))
    address = head.address(thread.id)
    return reply({"checkpoint": address, "configurable": address, "checkpoint_id": head.id})


@route("GET", "/threads/{thread_id}/history")
async def get_history(request: Request) -> Response:
    query = request.query_params
    return _history(request, {"limit": query.get("limit", 1)}, query.get("before"))


@route("POST", "/threads/{thread_id}/history")
async def search_history(request: Request) -> Response:
    body = await body_of(request)
    check_objects(body, "before", "metadata", "checkpoint")
    match body.get("before"):
        case {"configurable": dict(bound)}:
            return _history(request, body, bound.get("checkpoint_id"))
        case bound if bound:  # the real server's schema asks for this form, and its code fails on it
            return Response("Internal Server Error", 500)
    return _history(request, body, None)


def _history(request: Request, options: Json, before: str | None) -> Response:
    thread, wanted = thread_of(request), options.get("metadata") or {}

    def matches(checkpoint: Checkpoint) -> bool:
        return given_checkpoint_id(options) in (None, checkpoint.id) and wanted.items() <= checkpoint.metadata.items()

    earlier = [found for found in thread.history_of(_namespace_in(options)) if not before or found.id < before]
    page = list(filter(matches, reversed(earlier)))[: whole_number(options.get("limit", 1), "limit")]
    return reply([_selected(found.state(thread.id, latest=False), options.get("select")) for found in page])


def _namespace_in(body: Json) -> str:
    return str((body.get("checkpoint") or {}).get("checkpoint_ns") or "")


def _selected(state: Json, select: list[str] | None) -> Json:
    if not select:
        return state
    keys = [name.removeprefix("values.") for name in select if name.startswith("values.")]
    some_values = {"values": {key: state["values"][key] for key in keys if key in state["values"]}} if keys else {}
    return some_values | {name: state[name] for name in select if name in state}
