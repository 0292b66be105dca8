"""As much of HTTP/1.1 and WebSocket as the fault proxy needs to tell one event from the next."""

import httpx


async def read_head(reader):
    start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().removesuffix("\r\n\r\n").split("\r\n")
    return start.split(" ", 2), httpx.Headers([[part.strip() for part in line.split(":", 1)] for line in lines])


def head_of(start, headers):
    lines = [f"{name}: {value}" for name, value in httpx.Headers(headers).multi_items()]
    return "\r\n".join([start, *lines, "", ""]).encode()


def whole_response(status, headers, body):
    return head_of(f"HTTP/1.1 {status} Fault", {**headers, "content-length": str(len(body))}) + body


class _Stream:
    def __init__(self, source, writer):
        self.ending = None
        self.heartbeats = 0
        self._source, self._writer = source, writer

    async def write(self, event):
        if not self.ending:
            self._writer.write(self._framed(event))
            await self._writer.drain()

    def end(self, how, event=b""):
        if self.ending:
            return
        self.ending = how
        if how == "close":
            self._writer.write(self.END)
        elif how == "cut":
            framed = self._framed(event) if event else b""
            self._writer.write(framed[: len(framed) // 2])
            self._writer.close()


class Chunks(_Stream):
    """A chunked body. The servers here write an event to a chunk."""

    END = b"0\r\n\r\n"

    async def read(self):
        size = int(await self._source.readuntil(b"\r\n"), 16)
        chunk = (await self._source.readexactly(size + 2))[:-2]
        self.heartbeats += chunk.startswith(b":")
        return chunk or None

    def _framed(self, event):
        return b"%x\r\n%b\r\n" % (len(event), event)


class Messages(_Stream):
    """The server's half of a WebSocket. Control frames pass straight through."""

    END = b"\x88\x02\x03\xe8"  # close, with code 1000

    async def read(self):
        while True:
            head = await self._source.readexactly(2)
            longer = await self._source.readexactly({126: 2, 127: 8}.get(head[1], 0))
            payload = await self._source.readexactly(int.from_bytes(longer) or head[1])
            if not head[0] & 8:
                return payload
            self.heartbeats += head[0] & 15 == 10  # a pong
            if not self.ending:
                self._writer.write(head + payload)

    def _framed(self, event):
        size = len(event)
        length = (
            bytes([size]) if size < 126 else b"~" + size.to_bytes(2) if size < 65536 else b"\x7f" + size.to_bytes(8)
        )
        return b"\x81" + length + event
