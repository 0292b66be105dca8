"""The routes that search threads."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ._http import Routes, backend_of, body_of, reply, whole_number
from ._messages import Json
from ._requests import Refusal, check_objects

route = Routes()
_SORT_KEYS = ("thread_id", "status", "created_at", "updated_at", "state_updated_at")
_COLUMNS = frozenset({*_SORT_KEYS, "metadata", "config", "context", "values", "interrupts"})


@route("POST", "/threads/search")
async def search_threads(request: Request) -> Response:
    body = await body_of(request)
    sort_by = body.get("sort_by") or "updated_at"
    select = body.get("select") or ()
    if sort_by not in _SORT_KEYS:
        raise Refusal(422, f"sort_by must be one of {', '.join(_SORT_KEYS)}")
    if unknown := set(select) - _COLUMNS:
        raise Refusal(422, f"Invalid select columns: {sorted(unknown)}")
    records = _matching(request, body)
    records.sort(key=lambda record: record[sort_by], reverse=body.get("sort_order") != "asc")
    page = records[whole_number(body.get("offset", 0), "offset") :][: whole_number(body.get("limit", 10), "limit")]
    return reply([{key: record.get(key) for key in select or record} for record in page])


@route("POST", "/threads/count")
async def count_threads(request: Request) -> Response:
    return reply(len(_matching(request, await body_of(request))))


def _matching(request: Request, body: Json) -> list[Json]:
    check_objects(body, "metadata", "values")
    for name in ("exclude_metadata", "extract"):
        if body.get(name):  # to ignore it would let a wrong test pass
            raise Refusal(422, f"The test kit does not support {name}")
    threads = backend_of(request).threads
    visible = filter(None, map(threads.find, threads.all_threads))
    return [thread.record for thread in visible if _matches(thread.record, body)]


def _matches(record: Json, body: Json) -> bool:
    has_status = body.get("status") in (None, record["status"])
    has_id = not body.get("ids") or record["thread_id"] in body["ids"]
    has_fields = all(_contains(record[key] or {}, body.get(key) or {}) for key in ("metadata", "values"))
    return has_status and has_id and has_fields


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(key in whole and _contains(whole[key], value) for key, value in part.items())
    return bool(whole == part)
