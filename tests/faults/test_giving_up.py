"""What cannot be recovered is a typed error in every reader, and the stream is good for another turn."""

import asyncio
import itertools
import re

import httpx
import pytest

from fake_server import fake_server
from langgraph_client import errors
from tests.faults.conftest import ALWAYS, IMPATIENT, SLOW, side_by_side
from tests.support.proxy import Fault
from tests.support.reading import collect, first, hi, questions, said, tokens, until, words


async def failure_of_every_reader(run, *, has_output=False):
    message = await first(run.messages)
    readers = [run.values, run.messages, run.tool_calls, run.subgraphs, run.events, message.text]
    outputs = [message.output] if has_output else [message.output, run.output]
    failures = await asyncio.gather(*map(collect, readers), *outputs, return_exceptions=True)
    assert all(failure is failures[0] for failure in failures), failures
    return failures[0]


async def next_turn_works(net, thread):
    net.heal()
    net.requests.clear()
    await thread.run.start(input=hi(tokens=3, delay=0))
    assert await tokens(thread.messages) == [words("w", 3)]
    # It may also read the run that was given up, if that is still going.
    routes = [
        request.path for request in net.requests if request.carries_events and not request.path.endswith("/events")
    ]
    assert (thread.stats.command_attempts, len(net.seen("command"))) == (1, 1)
    assert (thread.stats.reconnects, len(routes)) == (0, len(set(routes)))


async def test_used_up_retries_and_refusals_keep_their_status(network, real_url):
    async def scenario(status, turn):
        net = network(real_url, retry=IMPATIENT)
        async with net.stream("chat") as thread:
            if turn == "later":
                await thread.run.start(input=hi(tokens=1))
                await thread.output
            cut = net.plan("cut", at=b'"w2 "')
            fault = net.plan(
                "answer", "stream", status=status, headers={"retry-after": "0.01"}, times=ALWAYS, after=cut
            )
            run = await thread.run.start(input=hi(tokens=10, delay=0.03))
            error = await failure_of_every_reader(run)
            assert (error.status_code, error.retry_after, error.retryable) == (status, 0.01, status > 403)
            assert (type(error), fault.hits) == (kinds[status], 3 if error.retryable else 1)
            assert run.stats.reconnects == fault.hits
            await next_turn_works(net, thread)

    kinds = {401: errors.AuthenticationError, 403: errors.PermissionDeniedError, 429: errors.RateLimitError}
    kinds[503] = errors.InternalServerError
    await side_by_side(scenario, kinds, ["first", "later"])


@pytest.mark.parametrize("how", ["down", "silent", "ends each stream at once", "never gets past one event"])
async def test_a_network_that_stays_bad_is_given_up(network, fake_url, how):
    net = network(fake_url, retry=IMPATIENT, timeout=0.3)
    async with net.stream("chat", idle_timeout=0.3) as thread:
        # Once a run has ended, what its stream cannot bring is taken from the stored state.
        run = await thread.run.start(input=hi(tokens=10 if how in ("down", "silent") else 80, delay=0.05))
        await first(run.messages)
        if how == "down":
            net.go_down()
        elif how == "silent":
            net.plan("stall_request", times=ALWAYS)
            net.break_streams("stall")
        else:
            net.plan("close", at=b'"w5 "' if "past" in how else b"", times=ALWAYS)
        error = await failure_of_every_reader(run)
        assert isinstance(error, errors.APITimeoutError if how == "silent" else errors.APIConnectionError)
        assert error.retryable
        if how == "down":
            net.come_up()
        await next_turn_works(net, thread)


async def test_a_retry_after_of_an_hour_is_the_callers_to_wait_for(net):
    async with net.stream("chat") as thread:
        net.plan("answer", "stream", status=429, headers={"retry-after": "3600"}, after=net.plan("cut", at=b'"w2 "'))
        run = await thread.run.start(input=hi(delay=0.05))
        assert (await failure_of_every_reader(run)).retry_after == 3600


async def test_a_server_that_has_forgotten_the_run_is_a_gap(network, real_url, fake_url):
    async def scenario(turn):
        net = network(fake_url)
        async with net.stream("chat") as thread:
            if turn == "later":
                await thread.run.start(input=hi(tokens=1))
                await thread.output
            run = await thread.run.start(input=hi(tokens=40, delay=0.05))
            await first(run.messages)
            net.upstream = real_url
            net.break_streams("cut")
            assert isinstance(await failure_of_every_reader(run), errors.StreamGapError)
            await next_turn_works(net, thread)

    await side_by_side(scenario, ["first", "later"])


@pytest.mark.parametrize("how", ["says so", "says nothing"])
async def test_events_that_expired_during_a_break_are_rebuilt(net, how):
    kept = []

    def expire(event):
        kept.extend(re.findall(rb'"w10 "', event))
        if not kept or re.search(rb'"w\d "|event: metadata|message-start|block-start', event):
            return [b'event: gap\ndata: {"reason": "expired"}\n\n'] if how == "says so" and b"data:" in event else []
        return [event]

    async with net.stream("chat") as thread:
        run = await thread.run.start(input=hi(tokens=20, delay=0.03))
        await first((await first(run.messages)).text)
        net.edit = expire
        net.break_streams("cut")
        [deltas] = await tokens(run.messages)
        assert (deltas[:-1], "".join(deltas)) == (words("w", len(deltas) - 1), "".join(words("w", 20)))
        assert [len(state["messages"]) async for state in run.values] == [1, 2]
        with pytest.raises(errors.StreamGapError):
            await collect(run.events)
        assert (said(await run.output), run.status) == (["hi", "".join(words("w", 20))], "completed")
        net.edit = lambda event: [event]
        await thread.run.start(input=hi(tokens=3, delay=0))
        assert await tokens(thread.messages) == [words("w", 3)]


async def test_a_pause_whose_events_have_expired_can_be_answered(network, real_url):
    net = network(real_url)
    async with net.stream("approve") as thread:
        await thread.run.start(input=hi())
        paused = await thread.output
    net.edit = lambda event: [event] if b"subscription_id" in event else []
    async with net.stream("approve", thread.thread_id) as thread:
        assert (thread.status, questions(thread), said(await thread.output)) == ("interrupted", ["send"], said(paused))
        assert await tokens(thread.messages) == [["".join(words("draft"))]]
        net.edit = lambda event: [event]
        await thread.run.respond("yes")
        assert await tokens(thread.messages) == [words("sent")]


async def test_a_run_that_was_given_up_can_still_be_cancelled_or_replaced(network, fake_url):
    async def scenario(how):
        net = network(fake_url, retry=IMPATIENT)
        async with net.stream("chat") as thread:
            run = await thread.run.start(input=hi(**SLOW))
            await first(run.messages)
            net.go_down()
            await failure_of_every_reader(run)
            net.come_up()
            if how == "cancel":
                await thread.run.cancel()
            await thread.run.start(input=hi(tokens=3, delay=0), multitask_strategy=how.replace("cancel", "reject"))
            assert await tokens(thread.messages) == [words("w", 3)]

    await side_by_side(scenario, ["cancel", "interrupt"])


async def test_a_pause_that_was_missed_is_not_answered_by_the_next_message(network, fake_url):
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("approve") as thread:
        run = await thread.run.start(input=hi(delay=0.05))
        await first(run.messages)
        net.go_down()
        await failure_of_every_reader(run)
        net.come_up()
        with pytest.raises(errors.InterruptError):
            await thread.run.start(input=hi("yes"))
        await thread.run.respond("no")
        assert (await thread.output)["log"] == ["send=no"]


async def test_a_failure_while_idle_does_not_fail_a_later_turn(network, fake_url):
    async def scenario(status):
        net = network(fake_url, retry=IMPATIENT)
        async with net.stream("chat") as thread:
            await thread.run.start(input=hi())
            await thread.output
            refusals = net.plan("answer", status=status, times=ALWAYS)
            net.break_streams("cut")
            await until(lambda: refusals.hits >= (1 if status == 401 else IMPATIENT.max_attempts))
            await next_turn_works(net, thread)

    await side_by_side(scenario, [401, 503])


async def test_a_new_run_is_noticed_though_the_first_look_at_it_failed(network, fake_url):
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("approve") as thread:
        await thread.run.start(input=hi())
        await thread.output
        net.plan("answer", "read", status=503, times=IMPATIENT.max_attempts)
        async with network(fake_url).stream("approve", thread.thread_id) as other:
            await other.run.respond("yes")
        await until(lambda: thread.status == "completed")


class Refreshing(httpx.Auth):
    def __init__(self, token_url):
        self.token, self._token_url, self._count = "0", token_url, itertools.count(1)

    def auth_flow(self, request):
        request.headers["authorization"] = self.token
        if (yield request).status_code == 401:
            assert (yield httpx.Request("GET", self._token_url)).is_success
            request.headers["authorization"] = self.token = str(next(self._count))
            yield request


async def test_auth_can_refresh_its_token_on_a_reconnect(network, fake_url):
    issuer = network(fake_url)
    net = network(fake_url, auth=Refreshing(f"{issuer.url}/ok"))
    cut, refused = net.plan("cut", at=b'"w2 "'), []

    def refuse_the_first_reconnect(request):
        if cut.hits and request.kind == "stream" and not refused:
            refused.append(request)
            return Fault("answer", status=401)
        return None

    def tokens_sent():
        """On the refused route only: the thread's connection and the run's own stream may reconnect side by side."""
        since = itertools.dropwhile(lambda request: request not in refused, net.seen("stream"))
        return [request.headers["authorization"] for request in since if request.path == refused[0].path]

    net.improvise = refuse_the_first_reconnect
    async with net.stream("chat") as thread:
        await thread.run.start(input=hi(delay=0.05))
        assert await tokens(thread.messages) == [words("w")]
        await until(lambda: len(tokens_sent()) >= 2)
    assert tokens_sent()[:2] == ["0", "1"]
    assert [request.path for request in issuer.requests] == ["/ok"]


async def test_a_restart_that_forgets_a_pause_refuses_the_answer(net):
    with fake_server() as restarted:
        async with net.stream("approve") as thread:
            await thread.run.start(input=hi())
            await thread.output
            net.upstream = restarted
            net.break_streams("cut")
            with pytest.raises(errors.InterruptError):
                await thread.run.respond("yes")
            await thread.run.start(input=hi())
            assert await tokens(thread.messages) == [words("draft")]


async def test_status_and_output_agree_on_a_run_that_was_given_up_and_ended_unseen(network, fake_url):
    net = network(fake_url, retry=IMPATIENT)
    async with net.stream("approve") as thread:
        run = await thread.run.start(input=hi(delay=0.05))
        await first(run.messages)
        net.go_down()
        failure = await failure_of_every_reader(run)
        net.come_up()
        with pytest.raises(errors.InterruptError):
            await thread.run.start(input=hi())
        assert (run.status, await failure_of_every_reader(run)) == ("failed", failure)
        assert (thread.status, len(said(await thread.output))) == ("interrupted", 2)
        assert await tokens(thread.messages) == [words("draft")]


async def test_a_bug_of_ours_reaches_readers_as_itself(net, monkeypatch):
    def bug(*_):
        raise KeyError("ours")

    monkeypatch.setattr("langgraph_client._core.folds.projections.Projections.take", bug)
    async with net.stream("chat") as thread:
        run = await thread.run.start(input=hi())
        with pytest.raises(KeyError, match="ours"):
            await run.output
