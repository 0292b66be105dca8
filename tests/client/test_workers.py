"""One client, made at import, in many processes and event loops."""

import asyncio
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from langgraph_client import errors, get_client
from tests.support.programs import python
from tests.support.proxy import Proxy
from tests.support.raw_server import answer
from tests.support.reading import hi, tokens, words

on_both_async_installs = pytest.mark.parametrize("install", ["async", "fast"])

FORKS = """
import asyncio, multiprocessing, sys
from langgraph_client import get_client, get_sync_client

if sys.argv[1] == "sync":
    client, finish = get_sync_client(), lambda result: result
    close, enter = client.close, lambda stream: stream.__enter__()
else:
    client, finish = get_client(), asyncio.new_event_loop().run_until_complete
    close, enter = client.aclose, lambda stream: stream.__aenter__()

def ask(name):
    for _ in range(15):
        assert finish(client.threads.create(metadata={"of": name}))["metadata"]["of"] == name

def child(name):
    global finish
    finish = finish if sys.argv[1] == "sync" else asyncio.new_event_loop().run_until_complete
    ask(name)
    finish(close())

ask("parent")
thread = finish(enter(client.threads.stream(assistant_id="chat", transport="sse")))
finish(thread.run.start(input={"messages": ["hi"]}))
finish(thread.values.get())
children = [multiprocessing.get_context("fork").Process(target=child, args=[name]) for name in "abc"]
for process in children:
    process.start()
ask("parent")
for process in children:
    process.join()
finish(thread.run.start(input={"messages": ["again"]}))
print([process.exitcode for process in children], len(finish(thread.values.get())["messages"]))
finish(close())
"""


def test_forked_children_get_their_own_replies_and_leave_the_parents_stream_alone(fake_url, install, flavour):
    with Proxy(fake_url) as proxy:
        assert python("-c", FORKS, install, url=proxy.url) == "[0, 0, 0] 4\n"
    assert len(proxy.seen("stream")) == 1


OWN_HTTP_CLIENTS = """
import asyncio, multiprocessing, time, httpx
from langgraph_client import get_client, get_sync_client

addresses = []
note = lambda response: addresses.append(response.extensions["network_stream"].get_extra_info("client_addr"))
client = get_sync_client(http_client=httpx.Client(event_hooks={"response": [note]}))

def address():
    client.threads.create()
    return addresses[-1]

began = time.monotonic()
parents = address()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(address) == parents)
assert address() == parents or time.monotonic() > began + 4, "the child has closed its parent's connection"
client = get_client(http_client=httpx.AsyncClient())
async def several():
    return {thread["status"] for thread in await asyncio.gather(*(client.threads.create() for _ in range(5)))}.pop()
print([asyncio.run(several()) for _ in range(2)])
"""

INHERITED_STREAM = """
import multiprocessing
from langgraph_client import get_sync_client

def read():
    try:
        thread.output
    except Exception as error:
        thread.close()
        return type(error).__name__

with get_sync_client() as client, client.threads.stream(assistant_id="chat") as thread:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply(read))
"""


def test_a_users_http_client_gets_new_connections_in_a_child_and_in_a_new_loop(fake_url):
    assert python("-W", "ignore", "-c", OWN_HTTP_CLIENTS, url=fake_url) == "False\n['idle', 'idle']\n"


def test_an_http_client_with_no_connections_serves_any_loop():
    own = httpx.AsyncClient(transport=httpx.MockTransport(lambda _: httpx.Response(200, json={})))
    client = get_client(url="http://mock.invalid", http_client=own)
    assert [asyncio.run(client.threads.get("t")) for _ in range(2)] == [{}, {}]


def test_a_child_that_waits_on_its_parents_stream_is_told_so(fake_url):
    assert python("-W", "ignore", "-c", INHERITED_STREAM, url=fake_url) == "StreamClosedError\n"


async def chat(client, transport="runs"):
    async with client.threads.stream(assistant_id="chat", transport=transport) as thread:
        await thread.run.start(input=hi())
        return await tokens(thread.messages)


@on_both_async_installs
def test_one_asyncio_run_after_another_works_and_leaves_no_socket(fake_url, flavour):
    client = get_client(url=fake_url)
    for transport in ("sse", "websocket", "runs", "runs"):
        assert asyncio.run(chat(client, transport)) == [words("w")]
    del client
    gc.collect()  # an unclosed socket would warn, which is an error here


@on_both_async_installs
def test_loops_in_several_threads_share_a_client(fake_url, flavour):
    client = get_client(url=fake_url)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: asyncio.run(chat(client)), range(6))) == [[words("w")]] * 6


@on_both_async_installs
def test_closing_from_one_loop_releases_a_reader_in_another(fake_url, flavour):
    client, is_open = get_client(url=fake_url), threading.Event()

    async def read():
        async with client.threads.stream(assistant_id="chat") as thread:
            is_open.set()
            await thread.output

    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(asyncio.run, read())
        is_open.wait()
        asyncio.run(client.aclose())
        assert isinstance(reading.exception(), errors.StreamClosedError)


@on_both_async_installs
async def test_a_client_that_is_dropped_closes_its_connections(flavour, serve):
    server = await serve(answer())
    await get_client(url=server.url).threads.get("t")
    gc.collect()
    await asyncio.wait(server.tasks)
