"""What only the sync client can meet. Elsewhere too, its `close` and `cancel` come from another thread."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from langgraph_client import get_sync_client
from tests.faults.conftest import QUICK
from tests.support.proxy import Fault, Proxy
from tests.support.reading import hi, words

PROGRAM = """
import sys, threading
from langgraph_client import get_sync_client

url, transport, ending = sys.argv[1:]
client = get_sync_client(url=url)
thread = client.threads.stream(assistant_id="chat", transport=transport, idle_timeout=None).__enter__()
thread.run.start(input={"messages": ["hi"], "tokens": 2000, "delay": 0.05})
text = iter(next(iter(thread.messages)).text)
next(text)
try:
    print("websockets" in sys.modules, flush=True)
    if ending == "interrupted":
        list(text)
except KeyboardInterrupt:
    client.close()
    print([thread.name for thread in threading.enumerate()])
"""


@pytest.fixture
def proxy(fake_url):
    with Proxy(fake_url) as proxy:
        yield proxy


def read(client, transport, count):
    with client.threads.stream(assistant_id="chat", transport=transport) as thread:
        thread.run.start(input=hi(tokens=count, delay=0.01))
        return [list(message.text) for message in thread.messages]


@pytest.mark.parametrize("ending", ["interrupted", "never closed"])
def test_a_stalled_read_holds_up_neither_ctrl_c_nor_the_exit(proxy, transport, ending):
    proxy.plan("stall", at=b'"w1 "')
    command = [sys.executable, "-c", PROGRAM, proxy.url, transport, ending]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout.readline() == f"{transport == 'websocket'}\n"  # it is imported only when used
            if ending == "interrupted":
                process.send_signal(signal.SIGINT)
            assert process.wait(10) == 0
            assert process.stdout.read() == ("['MainThread']\n" if ending == "interrupted" else "")
        finally:
            process.kill()


async def test_it_recovers_inside_a_running_event_loop(proxy, transport):
    fault = proxy.plan("cut", at=b'"w5 "')
    with get_sync_client(url=proxy.url, retry=QUICK) as client:
        assert (read(client, transport, 10), fault.hits) == ([words("w", 10)], 1)


def test_many_threads_share_a_client_on_a_bad_network(proxy, transport):
    before, counts = set(threading.enumerate()), range(10, 40)
    proxy.improvise = lambda request: Fault("cut", skip=12) if len(proxy.requests) < 90 else None
    with get_sync_client(url=proxy.url) as client, ThreadPoolExecutor(len(counts)) as pool:
        results = list(pool.map(lambda count: read(client, transport, count), counts))
    assert results == [[words("w", count)] for count in counts]
    assert sum(request.carries_events for request in proxy.requests) > len(counts)
    assert set(threading.enumerate()) <= before
