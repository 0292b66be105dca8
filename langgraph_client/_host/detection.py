"""Whether a client with no URL means the server that it runs in."""

from __future__ import annotations

import os
import sys

import httpx

from langgraph_client._core.rest.requests import server_url, url_from_environment

IN_PROCESS_URL = httpx.URL("http://api")  # the name that langgraph-sdk gives it
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


def is_own_server_meant() -> bool:
    """Whether this process is a server, and `LANGGRAPH_API_URL` names no other."""
    if "langgraph_api.server" not in sys.modules:  # to import it would be to build a server
        return False
    if not url_from_environment():
        return True
    named, own = server_url(None), _own_url()
    return named == own or (named.port == own.port and {named.host, own.host} <= {*_THIS_MACHINE})


def _own_url() -> httpx.URL:
    """`langgraph dev` sets the variable to its own address as it starts. A container listens on `PORT`."""
    at_start = sys.modules.get("langgraph_api.metadata")
    if getattr(at_start, "VARIANT", None) == "local_dev":
        return httpx.URL(getattr(at_start, "USER_API_URL", None) or "")
    port = os.environ.get("PORT", "")
    return httpx.URL(scheme="http", host="localhost", port=int(port) if port.isdecimal() else 8000)
