"""A bad network on a loopback port. It runs in a thread of its own, so that it also serves a client that blocks."""

import asyncio
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from tests.support.framing import Chunks, Messages, head_of, read_head, whole_response

STREAM_FAULTS = ("cut", "close", "stall", "inject")
_KINDS = {
    "command": r"POST \S+/(commands|runs|runs/stream)",
    "stream": r"\w+ \S+/stream/events|GET \S+/runs/[^/]+/stream",
    "cancel": r"POST \S+/cancel",
}


@dataclass
class Request:
    method: str
    target: str
    headers: httpx.Headers
    body: bytes
    time: float = field(default_factory=time.monotonic)

    @property
    def path(self):
        return httpx.URL(self.target).path

    @property
    def kind(self):
        """`command`, `stream`, `cancel` or `read`. A command on the run routes is answered with the run's stream."""
        return next((kind for kind, form in _KINDS.items() if re.fullmatch(form, f"{self.method} {self.path}")), "read")

    @property
    def carries_events(self):
        return self.kind == "stream" or self.path.endswith("/runs/stream")


@dataclass(eq=False)
class Fault:
    """What to do to the next `times` requests of the kinds in `on`, or streams of any kind, even ones already open.

    To a request:
        answer: Reply with `status`, `headers` and `body`. The server never sees it.
        drop_request, stall_request: Hang up, or stay silent. The server never sees it.
        drop_reply, stall_reply, replace_reply: The same three, once the server has answered.
        delay: Pass it on after `seconds`.
        deliver_late: Hang up, and still pass it on after `seconds`.

    To a stream, at the event that holds `at`, after letting `skip` such events through:
        cut: Send half of it and hang up.
        close: End the chunked body, or the WebSocket, as a server would.
        stall: Send nothing more.
        inject: Send `body` first.

    With `after`, it waits until that fault has struck. So both can be planned before a run, and need not race it.
    """

    how: str
    on: tuple = ("command", "stream", "cancel", "read")
    times: float = 1
    at: bytes = b""
    skip: int = 0
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    seconds: float = 0
    release: threading.Event | None = None
    after: "Fault | None" = None
    hits: int = 0
    is_delivered: bool = False

    def strikes(self, event=b""):
        if self.hits >= self.times or self.at not in event or (self.after and not self.after.hits):
            return False
        self.skip -= 1
        self.hits += self.skip < 0
        return self.skip < 0


class Proxy:
    """Use it as a context manager.

    Attributes:
        upstream: The server's URL, which may be swapped at any time.
        requests: Those seen so far.
        received: Bytes of the responses' bodies so far.
        edit: Gives what to send in place of each event of a stream, as a list of pieces.
        improvise: Gives a fault, or `None`, for a request that meets no planned one.
        tunnel_tls: The context with which it plays an HTTPS server at the end of a tunnel.
    """

    def __init__(self, upstream, *, tls=None, base_path=""):
        self.upstream = upstream
        self.requests = []
        self.received = 0
        self.faults = []
        self.edit = lambda event: [event]
        self.improvise = lambda request: None
        self.tunnel_tls = None
        self._tls, self._base_path = tls, base_path
        self._clients = {}  # each connection's task, and its writer
        self._streams = set()
        self._port = socket.socket()  # never listens: it keeps the port while connections are refused
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port.bind(("127.0.0.1", 0))
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._port.getsockname()[1]}{base_path}"

    def plan(self, how, on=Fault.on, **details):
        self.faults.append(Fault(how, (on,) if isinstance(on, str) else on, **details))
        return self.faults[-1]

    def hold(self, on, how="delay"):
        """Keep the next such request from the server until the fault's `release` is set."""
        return self.plan(how, on, release=threading.Event())

    def heal(self):
        for fault in self.faults:
            fault.times = 0

    def seen(self, kind):
        return [request for request in self.requests if request.kind == kind]

    @property
    def open_connections(self):
        return len(self._clients)

    @property
    def open_streams(self):
        return len(self._streams)

    @property
    def heartbeats(self):
        """How many the streams that are open have carried."""
        return sum(stream.heartbeats for stream in list(self._streams))

    def break_streams(self, how):
        """Cut, close or stall the streams that are open now."""
        self._call(self._break_streams(how))

    def go_down(self):
        """Drop every connection, and refuse new ones until `come_up`."""
        self._call(self._go_down())

    def come_up(self):
        self._call(self._listen())

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)
        self._thread.start()
        self.come_up()
        return self

    def __exit__(self, *_):
        self.go_down()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._port.close()

    def _call(self, work):
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self):
        self._server = await asyncio.start_server(self._serve, *self._port.getsockname(), ssl=self._tls, backlog=1024)

    async def _go_down(self):
        for listener in self._server.sockets or ():
            self._loop.remove_reader(listener)
        await asyncio.sleep(0.005)  # a connection that was just accepted takes a few turns to reach `_serve`
        self._server.close()
        for writer in self._clients.values():
            writer.transport.abort()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _break_streams(self, how):
        for stream in list(self._streams):
            stream.end(how)

    async def _serve(self, reader, writer):
        self._clients[asyncio.current_task()] = writer
        try:
            with suppress(OSError, EOFError, asyncio.CancelledError):
                while await self._exchange(reader, writer):
                    pass
        finally:
            if self._tls or self.tunnel_tls:  # a close would wait for the client's goodbye, perhaps past the loop's end
                writer.transport.abort()
            writer.close()
            del self._clients[asyncio.current_task()]

    async def _exchange(self, reader, writer):
        """Says whether the connection can take another request."""
        (method, target, _), headers = await read_head(reader)
        if method == "CONNECT":  # as a forward proxy, whose every tunnel leads to the upstream
            writer.write(head_of("HTTP/1.1 200 OK", {}))
            if self.tunnel_tls:
                await writer.start_tls(self.tunnel_tls)
            return True
        request = Request(method, target, headers, await reader.readexactly(int(headers.get("content-length", 0))))
        self.requests.append(request)
        planned = (f for f in self.faults if f.how not in STREAM_FAULTS and request.kind in f.on and f.strikes())
        fault = next(planned, None) or self.improvise(request) or Fault("none")
        if not request.path.startswith(self._base_path):
            fault = Fault("answer", status=404)
        if fault.how == "deliver_late":
            writer.transport.abort()
        await asyncio.sleep(fault.seconds)
        while fault.release and not fault.release.is_set():
            await asyncio.sleep(0.01)
        if fault.how not in ("answer", "drop_request", "stall_request"):
            upstream = httpx.URL(self.upstream)
            source, sink = await asyncio.open_connection(upstream.host, upstream.port)
            try:
                target = httpx.URL(target).raw_path.decode().removeprefix(self._base_path)
                sink.write(head_of(f"{method} {target} HTTP/1.1", headers) + request.body)
                head = await read_head(source)
                fault.is_delivered = True
                if not fault.how.endswith(("_reply", "_late")):
                    return await self._relay(head, fault, reader, writer, source, sink)
            finally:
                sink.close()
        if fault.how in ("answer", "replace_reply"):
            writer.write(whole_response(fault.status, fault.headers, fault.body))
            return True
        while fault.how.startswith("stall") and await reader.read(65536):
            pass
        return False

    async def _relay(self, head, own_fault, reader, writer, source, sink):
        start, headers = head
        writer.write(head_of(" ".join(start), headers))
        if start[1] != "101" and "transfer-encoding" not in headers:
            self.received += (length := int(headers.get("content-length", 0)))
            writer.write(await source.readexactly(length))
            return True
        if start[1] != "101" and "event-stream" not in headers.get("content-type", ""):
            await self._copy(Chunks(source, writer), [], lambda piece: [piece])
            return True
        stream = (Messages if start[1] == "101" else Chunks)(source, writer)

        async def listen_to_client():
            with suppress(OSError):
                while data := await reader.read(65536):
                    sink.write(b"" if stream.ending else data)
            sink.transport.abort()

        listening = asyncio.create_task(listen_to_client())
        self._streams.add(stream)
        try:
            with suppress(EOFError):
                await self._copy(stream, [own_fault], lambda event: self.edit(event))
            if stream.ending == "stall":
                await listening
        finally:
            self._streams.discard(stream)
            listening.cancel()
            await asyncio.wait([listening])
        return stream.ending == "close" and isinstance(stream, Chunks)

    async def _copy(self, stream, own_faults, edit):
        while (event := await stream.read()) is not None and not stream.ending:
            self.received += len(event)
            faults = [*self.faults, *own_faults] if own_faults else ()
            for fault in (fault for fault in faults if fault.how in STREAM_FAULTS and fault.strikes(event)):
                if fault.how != "inject":
                    return stream.end(fault.how, event)
                await stream.write(fault.body)
            for piece in edit(event):
                await stream.write(piece)
        return stream.end("close")
