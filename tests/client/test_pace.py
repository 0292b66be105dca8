"""Many requests and streams at once, on one event loop."""

import asyncio
import time
from collections import Counter

import httpx
import pytest

from langgraph_client import RetryPolicy, errors, get_client

URL = "http://mock.invalid"
ONCE = RetryPolicy(max_attempts=1)


def client_of(handler, **options):
    return get_client(url=URL, http_client=httpx.AsyncClient(transport=httpx.MockTransport(handler)), **options)


@pytest.fixture
async def turn():
    """Gives the number of the event loop's current turn."""
    loop, count = asyncio.get_running_loop(), 0

    def tick():
        nonlocal count, handle
        count, handle = count + 1, loop.call_soon(tick)

    handle = loop.call_soon(tick)
    yield lambda: count
    handle.cancel()


async def test_few_requests_start_in_a_turn_in_order_and_none_waits_for_an_answer(turn):
    started, all_have_started = [], asyncio.Event()

    async def answer_when_all_have_asked(request):
        started.append((turn(), int(request.url.path.rpartition("/")[2])))
        if len(started) == 500:
            all_have_started.set()
        await all_have_started.wait()
        return httpx.Response(200, json={})

    clients = [client_of(answer_when_all_have_asked) for _ in range(2)]
    await asyncio.gather(*[clients[number % 2].threads.get(str(number)) for number in range(500)])
    assert [number for _, number in started] == list(range(500))
    assert max(Counter(turn for turn, _ in started).values()) <= 128


async def test_few_streams_open_in_a_turn_and_an_open_one_holds_up_no_other(turn):
    opened, everyone = Counter(), asyncio.Barrier(200)

    async def hold_open(client):
        async with client.threads.stream(assistant_id="chat", transport="runs"):
            opened[turn()] += 1
            await everyone.wait()

    async with client_of(lambda _: httpx.Response(200, json=[])) as client:
        await asyncio.gather(*[hold_open(client) for _ in range(200)])
    assert (opened.total(), max(opened.values()) <= 32) == (200, True)


async def test_those_that_wait_can_be_cancelled_and_are_released_by_a_close():
    client = client_of(lambda _: httpx.Response(200, json={}))
    calls = [asyncio.create_task(client.threads.get("t")) for _ in range(1000)]
    await asyncio.sleep(0)
    for call in calls[100:500]:
        call.cancel()
    assert await calls[500] == {}
    await client.aclose()
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert (type(outcomes[100]), type(outcomes[-1])) == (asyncio.CancelledError, errors.StreamClosedError)


@pytest.mark.parametrize(
    ("failure", "times", "attempts", "succeeds"),
    [(httpx.ConnectTimeout, 2, 3, True), (httpx.ConnectTimeout, 99, 4, False), (httpx.ReadTimeout, 1, 1, False)],
    ids=["a connect", "but not for ever", "and never a request that may have been sent"],
)
async def test_what_timed_out_in_a_busy_loop_is_tried_again(failure, times, attempts, succeeds):
    seen = []

    async def busy(request):
        seen.append(request.extensions["timeout"]["connect"])
        if len(seen) > times:
            return httpx.Response(200, json={})
        time.sleep(0.25)
        await asyncio.sleep(0.001)
        raise failure("")

    (outcome,) = await asyncio.gather(client_of(busy, retry=ONCE).runs.create("t", "chat"), return_exceptions=True)
    assert (seen, type(outcome)) == ([5, 10, 20, 40][:attempts], dict if succeeds else errors.APITimeoutError)


async def test_a_connect_that_timed_out_in_an_idle_loop_counts_as_an_attempt():
    seen = []

    async def silent(request):
        seen.append(request)
        raise httpx.ConnectTimeout("")

    with pytest.raises(errors.APITimeoutError):
        await client_of(silent, retry=ONCE).threads.get("t")
    assert len(seen) == 1
