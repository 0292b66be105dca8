"""Nothing that a server sends makes the client hold more than its limits."""

import gzip
import json
import zlib

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langgraph_client import RetryPolicy, errors
from langgraph_client._core.rest.compression import Expander
from tests.support.programs import python
from tests.support.raw_server import CHUNKED, answer, chunk

LIMIT, PROTOCOL, STATUS = "LimitExceededError", "ProtocolError", "InternalServerError"
REFUSALS = {
    ("default limit", 200, "gzip"): LIMIT,
    ("default limit", 200, "declared"): LIMIT,
    **{("get", 200, body): LIMIT for body in ("chunked", "until close", "gzip")},
    **{("get", 200, body): PROTOCOL for body in ("gzip twice", "zstd")},
    **{("default limit", 503, body): STATUS for body in ("declared", "chunked", "gzip")},
    **{("get", 404, body): "NotFoundError" for body in ("gzip twice", "zstd")},
    ("wait", 200, "chunked"): LIMIT,
    ("wait", 200, "zstd"): PROTOCOL,
    ("auth", 401, "gzip"): LIMIT,
    ("http_client", 200, "gzip"): LIMIT,
    ("http_client", 200, "zstd"): PROTOCOL,
    **{("events", 200, body): LIMIT for body in ("empty data lines", "gzip")},
    **{("sse", 200, body): LIMIT for body in ("chunked", "empty data lines", "gzip of blank lines")},
    **{("sse", 200, body): PROTOCOL for body in ("gzip twice", "zstd")},
    **{("sse start", 200, body): LIMIT for body in ("chunked", "empty data lines", "gzip of blank lines")},
    ("sse", 503, "chunked"): STATUS,
    **{("websocket", 503, body): STATUS for body in ("declared", "chunked", "until close", "gzip")},
    **{("websocket", 403, body): "PermissionDeniedError" for body in ("gzip twice", "zstd")},
}


@pytest.mark.timeout(300)
def test_an_answer_of_gigabytes_is_refused_quickly_and_in_little_memory(flavour):
    refusals = python("-m", "tests.client.oversized", flavour, json.dumps(list(REFUSALS))).split()
    assert dict(zip(REFUSALS, refusals, strict=True)) == REFUSALS


async def test_the_limit_is_exact_and_the_error_says_how_to_raise_it(connect, serve):
    server = await serve(answer(b'"12345678"'), answer(b'"123456789"'), answer())
    client = connect(server.url, max_reply_bytes=10).with_options(api_key="k")
    assert await client.threads.get("t") == "12345678"
    with pytest.raises(errors.LimitExceededError, match="max_reply_bytes=10"):
        await client.threads.get("t")
    assert await client.threads.get("t") == {}


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("GZIP", gzip.compress(b"[1,") + gzip.compress(b"2]")),
        ("deflate", zlib.compress(b"[1,2]")),
        ("identity", b"[1,2]"),
        ("utf-8", b"[1,2]"),
    ],
    ids=["two members", "deflate", "identity", "not a compression"],
)
async def test_an_ordinary_encoding_is_read(connect, serve, encoding, body):
    server = await serve(answer(body, f"content-encoding: {encoding}"))
    assert await connect(server.url).threads.get("t") == [1, 2]


async def test_a_corrupt_gzip_is_a_broken_connection(connect, serve):
    server = await serve(answer(b"not gzip", "content-encoding: gzip"))
    with pytest.raises(errors.APIConnectionError):
        await connect(server.url, retry=RetryPolicy(1)).threads.get("t")


async def test_events_that_a_gateway_gzips_arrive_as_they_are_sent(connect, serve):
    packer = zlib.compressobj(wbits=31)
    event = packer.compress(b"event: a\ndata: 1\n\n") + packer.flush(zlib.Z_SYNC_FLUSH)
    server = await serve(CHUNKED.replace(b"\r\n\r\n", b"\r\ncontent-encoding: gzip\r\n\r\n") + chunk(event))
    parts = aiter(connect(server.url).http.stream("/custom", "GET"))
    assert (await anext(parts)).data == 1
    await parts.aclose()


async def test_a_users_client_asks_only_for_what_is_read(connect, flavour, respx_mock):
    route = respx_mock.route().respond(json={})
    own = (httpx.AsyncClient if flavour == "async" else httpx.Client)(headers={"accept-encoding": "zstd, br, gzip"})
    await connect("http://mock.invalid", http_client=own).threads.get("t")
    assert route.calls.last.request.headers["accept-encoding"] == "gzip"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from([0, 1, 65535, 65536, 65537, 131072]), min_size=1, max_size=3), st.integers(1, 300))
def test_expanding_in_pieces_loses_nothing_wherever_the_chunks_end(sizes, step):
    members = [bytes([index]) * size for index, size in enumerate(sizes)]
    packed, expander = b"".join(map(gzip.compress, members)), Expander(["gzip"], httpx.Request("GET", "http://a"))
    pieces = [piece for at in range(0, len(packed), step) for piece in expander.expand(packed[at : at + step])]
    assert b"".join(pieces) == b"".join(members)
    assert max(map(len, pieces)) <= 65536
