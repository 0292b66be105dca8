"""Whose rights a call from inside the server gets.

The server skips authentication for such a call, and takes the user from a context variable. It sets that variable for
a run and for its own routes, but not for a custom route. A call with no user there would see every user's threads.
"""

from __future__ import annotations

import sys
from enum import Enum, auto
from typing import Any

import httpx

from langgraph_client._core.rest.credentials import is_credential, sender_of

NO_USER = (
    "This server has auth, and the call from inside it names no user. In a custom route, pass on the request's "
    "credential, as in client.with_options(headers={'Authorization': request.headers['Authorization']}). "
    "To act as the server, which sees every user's data, use get_client(as_server=True)."
)


class Rights(Enum):
    INHERITED = auto()  # those of the calling code: its user's, or the server's if it has no user
    AUTHENTICATED = auto()  # those of whoever the server's auth finds in the request's headers
    SERVER = auto()  # the server's, although the calling code has a user
    REFUSED = auto()


def rights_of(request: httpx.Request) -> Rights:
    """Call it in the context of the code that made the request."""
    has_user = _context_value("langgraph_api.utils", "AuthContext") is not None
    if "authorization" in request.headers:
        return Rights.AUTHENTICATED
    if sender_of(request).as_server:
        return Rights.SERVER if has_user else Rights.INHERITED
    if has_user or not _has_custom_auth():
        return Rights.INHERITED
    if any(map(is_credential, request.headers)):
        return Rights.AUTHENTICATED
    # A run with no user was started by the server itself. Any other code may be serving a request: a route's worker
    # thread has an empty context, just as a job that the server starts has.
    return Rights.INHERITED if _is_in_a_run() else Rights.REFUSED


def _has_custom_auth() -> bool:
    """Only custom auth keeps users apart. A release that renames the setting is taken to have it."""
    return bool(getattr(sys.modules.get("langgraph_api.config"), "LANGGRAPH_AUTH", True))


def _is_in_a_run() -> bool:
    return "run_id" in (_context_value("langgraph_api.logging", "worker_config") or {})


def _context_value(module: str, name: str) -> Any:
    """`None` if a release renames the variable, so that the call is refused and never gains rights."""
    variable = getattr(sys.modules.get(module), name, None)
    return variable.get(None) if variable else None
