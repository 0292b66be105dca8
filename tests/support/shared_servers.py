"""The real servers of a test session. Each starts when it is first needed, and serves every xdist worker.

They belong to pytest's own process, which outlives its workers. A worker asks it for a server's URL.
"""

import os
import sysconfig
import threading
from contextlib import ExitStack
from socketserver import ThreadingMixIn
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

import pytest

from servers import deployment, real_server
from tests.support.programs import ROOT

SERVERS = {
    "real": {},
    "previous": {"release": "0.16"},
    "old": {"release": "0.7"},
    "one_id": {"release": "langgraph-1.2.19"},
    "older_graph": {"release": "langgraph-1.2.12"},
    "no_protocol": {"env": {"FF_V2_EVENT_STREAMING": "false"}},
    "field": {"name": "field"},
    "agents": {"name": "agents"},
    "deployed": {"name": "deployed"},
    "host": {"name": "host", "env": {"CLIENT_PATH": os.pathsep.join([str(ROOT), sysconfig.get_path("platlib")])}},
    "js": {"name": "js"},
}
DEPLOYMENTS = ("pg", "aegra")


class _Desk(ThreadingMixIn, SimpleXMLRPCServer):
    daemon_threads = True


class SharedServers:
    """A pytest plugin."""

    def __init__(self, config):
        self._owner = getattr(config, "workerinput", {}).get("servers_owner")
        self._locks = {name: threading.Lock() for name in (*SERVERS, *DEPLOYMENTS)}
        self._urls = {}
        self._running = ExitStack()
        self._desk = None

    def url(self, name):
        if self._owner:
            with ServerProxy(self._owner) as owner:
                return owner.url(name)
        with self._locks[name]:
            if name not in self._urls:
                server = deployment(name) if name in DEPLOYMENTS else real_server(**SERVERS[name])
                self._urls[name] = self._running.enter_context(server)
            return self._urls[name]

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node):
        if not self._desk:
            self._desk = self._running.enter_context(_Desk(("127.0.0.1", 0), logRequests=False))
            self._desk.register_function(self.url)
            threading.Thread(target=self._desk.serve_forever, daemon=True).start()
            self._running.callback(self._desk.shutdown)
        node.workerinput["servers_owner"] = f"http://127.0.0.1:{self._desk.server_address[1]}"

    def pytest_unconfigure(self):
        self._running.close()
