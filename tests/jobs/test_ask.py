import asyncio
import base64
import json
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pytest

from langgraph_client import get_sync_client
from langgraph_client.errors import (
    InterruptError,
    InvalidInputError,
    RunCancelledError,
    RunFailedError,
    StreamClosedError,
)
from tests.jobs.conftest import ENDLESS, once, outbox, statuses
from tests.support.reading import until, words


def calls(result):
    return [(call.name, call.input, call.status) for call in result.tool_calls]


async def test_a_turn_gives_its_reply_and_leaves_no_thread(client):
    result = await client.ask("chat", "hi")
    assert (result.status, result.text, result.thread_id) == ("completed", "".join(words("w")), None)
    assert [message.role for message in result.messages] == ["user", "assistant"]
    assert result.usage["total_tokens"] == 18
    assert await client.threads.count() == 0


@once
async def test_a_graph_that_is_no_chat_takes_input_and_gives_typed_output(client):
    @dataclass
    class Output:
        blob: str

    result = await client.ask("big_state", input={"size": 3})
    assert (result.output_as(Output), result.text, result.messages) == (Output("xxx"), "", [])


@pytest.mark.parametrize("transport", ["auto", "sse", "websocket"])
async def test_approvals_are_decided_and_the_result_has_the_whole_turn(agents, transport):
    async def review(approval):
        return approval.edit({"to": "cy"}) if approval.args["to"] == "ana" else approval.reject("No.")

    thread_id = str(uuid4())
    await agents.ask("mailer", "hello", thread_id=thread_id, transport=transport)
    result = await agents.ask("mailer", "email ana bob", thread_id=thread_id, on_approval=review, transport=transport)
    assert (result.status, result.thread_id) == ("completed", thread_id)
    assert await outbox(agents, thread_id) == ["cy"]
    assert sorted((call.input["to"], call.status) for call in result.tool_calls) == [
        ("bob", "failed"),
        ("cy", "completed"),
    ]
    assert [message.role for message in result.messages] == ["user", "assistant", "tool", "tool", "assistant"]
    assert result.usage["total_tokens"] == 30
    assert [usage["total_tokens"] for usage in result.usage_by_model.values()] == [30]


@once
async def test_an_approval_never_reaches_the_handler_of_other_interrupts(agents):
    result = await agents.ask("mailer", "email ana", on_interrupt=lambda _: {"decisions": [{"type": "approve"}]})
    assert (result.status, [approval.args for approval in result.approvals]) == ("interrupted", [{"to": "ana"}])
    with pytest.raises(InterruptError):
        await agents.ask("mailer", "yes", thread_id=result.thread_id, on_approval=lambda approval: approval.approve())
    assert await outbox(agents, result.thread_id) == []
    async with agents.threads.stream(result.thread_id, assistant_id="mailer") as thread:
        assert await (await thread.run.decide([result.approvals[0].approve()])).text == "sent to ana"


@once
async def test_each_question_gets_its_own_answer(client):
    result = await client.ask("approve_twice", "hi", on_interrupt=lambda asked: asked["value"]["question"].upper())
    assert result.output["log"] == ["first=FIRST", "second=SECOND"]
    assert await client.threads.count() == 0


@once
async def test_each_tool_call_is_listed_once_from_every_depth(agents):
    team, paused, reused, local = await asyncio.gather(
        agents.ask("team", "Brest"),
        agents.ask("asking_agent", "hi", on_interrupt=lambda _: "yes"),
        agents.ask("reused_ids", "Brest Cork"),
        agents.ask("client_tool", "hi", tools=[read_local]),
    )
    brest, cork = {"port": "Brest"}, {"port": "Cork"}
    assert sorted(calls(team), key=str) == [("research", brest, "completed"), ("tide", brest, "completed")]
    assert team.usage["total_tokens"] == 60
    assert sorted(calls(paused), key=str) == [("book", brest, "completed"), ("book", cork, "completed")]
    assert calls(reused) == [("tide", brest, "completed"), ("tide", cork, "completed")]
    assert (calls(local), local.text) == ([("read_local", {"path": "a"}, "completed")], "contents of a")


def read_local(path):
    return f"contents of {path}"


@once
async def test_a_repeated_key_gives_the_whole_earlier_turn_and_does_nothing_twice(agents):
    options = {"thread_id": str(uuid4()), "idempotency_key": "k", "on_approval": lambda approval: approval.approve()}
    first = await agents.ask("mailer", "email ana", **options)
    await agents.ask("mailer", "email bob", thread_id=first.thread_id)
    again = await agents.ask("mailer", "email ana", **options)
    assert (again.status, again.text, calls(again)) == ("completed", "sent to ana", calls(first))
    assert await outbox(agents, first.thread_id) == ["ana"]


async def test_a_failed_run_or_handler_raises_and_leaves_no_thread(client):
    with pytest.raises(RunFailedError):
        await client.ask("fail", "hi")
    with pytest.raises(ZeroDivisionError):
        await client.ask("approve_twice", "hi", on_interrupt=lambda _: 1 / 0)
    assert await client.threads.count() == 0


@once
async def test_a_handler_that_gives_no_decision_approves_nothing(agents):
    thread_id = str(uuid4())
    with pytest.raises(InvalidInputError, match="on_approval"):
        await agents.ask("mailer", "email ana", thread_id=thread_id, on_approval=lambda _: True)
    assert await statuses(agents, thread_id) == ["success"]


async def test_a_timeout_cancels_the_run(client):
    thread_id = str(uuid4())
    with pytest.raises(TimeoutError, match=r"timeout=1\.5"):
        await client.ask("chat", "hi", input=ENDLESS, thread_id=thread_id, timeout=1.5)
    assert await statuses(client, thread_id) == ["interrupted"]


async def test_a_timeout_in_a_handler_sends_no_answer(proxy, proxied):
    async def too_slow(_):
        await until(lambda: proxy.requests[-1].method == "DELETE")
        return "yes"

    with pytest.raises(TimeoutError, match="timeout=3"):
        await proxied.ask("approve", "hi", on_interrupt=too_slow, timeout=3)
    assert len(proxy.seen("command")) == 1


async def test_a_timeout_spares_the_run_that_the_turn_waits_behind(client):
    async with client.threads.stream(assistant_id="chat") as thread:
        run = await thread.run.send("hi", input=ENDLESS)
        with pytest.raises(TimeoutError):
            await client.ask("chat", "hi", thread_id=thread.thread_id, timeout=1)
        assert await statuses(client, thread.thread_id) in (["running"], ["pending"])
        await run.cancel()


@once
async def test_a_caller_that_is_cancelled_while_its_request_is_in_flight_leaves_nothing(client, proxy, proxied):
    held = proxy.hold("command")
    asking = asyncio.create_task(proxied.ask("chat", "hi", input=ENDLESS))
    await until(lambda: held.hits)
    asking.cancel()
    held.release.set()
    with pytest.raises(asyncio.CancelledError):
        await asking
    assert proxy.seen("cancel")
    assert await client.threads.count() == 0


async def test_closing_the_client_cancels_a_turn_and_deletes_its_thread(client, proxy, proxied):
    asking = asyncio.create_task(proxied.ask("chat", "hi", input=ENDLESS))
    await until(lambda: proxy.seen("command"))
    await proxied.aclose()
    with pytest.raises((RunCancelledError, StreamClosedError)):
        await asking
    assert proxy.seen("cancel")
    assert await client.threads.count() == 0


@once
async def test_reply_nodes_pick_the_text(client):
    result = await client.ask("two_replies", "hi", reply_nodes=["first"])
    assert result.text == "".join(words("first", 3))


def test_a_sync_handler_runs_on_the_callers_thread(deployed_url, account):
    with get_sync_client(url=deployed_url, headers=account) as client:
        result = client.ask("approve", "hi", timeout=60, on_interrupt=lambda _: threading.current_thread().name)
    assert result.output["log"] == [f"send={threading.current_thread().name}"]


@once
@pytest.mark.timeout(180)
async def test_200_turns_at_once_leave_no_thread_and_no_task(client):
    def one(number):
        if number % 10 == 0:
            return client.ask("chat", "hi", input=ENDLESS, timeout=0.01 + number / 50)
        return client.ask("fail" if number % 10 == 1 else "chat", "hi")

    results = await asyncio.gather(*map(one, range(200)), return_exceptions=True)
    kinds = [type(result).__name__ for result in results]
    assert kinds == ["TimeoutError", "RunFailedError", *["Result"] * 8] * 20
    assert await client.threads.count() == 0
    assert [task for task in asyncio.all_tasks() if task.get_name() == "langgraph-client"] == []


async def test_a_path_becomes_a_standard_block_and_a_string_stays_text(client, tmp_path):
    paths = [tmp_path / name for name in ("a.PNG", "b.wav", "c.pdf")]
    for path in paths:
        path.write_bytes(b"\x00bytes")
    result = await client.ask("chat", [str(paths[0]), *paths])
    data = base64.b64encode(b"\x00bytes").decode()
    assert result.output["messages"][0]["content"] == [
        {"type": "text", "text": str(paths[0])},
        {"type": "image", "base64": data, "mime_type": "image/png"},
        {"type": "audio", "base64": data, "mime_type": "audio/wav"},
        {"type": "file", "base64": data, "mime_type": "application/pdf", "extras": {"filename": "c.pdf"}},
    ]


@once
async def test_send_and_edit_take_paths(client, tmp_path):
    (tmp_path / "a.png").write_bytes(b"a")
    (tmp_path / "b.pdf").write_bytes(b"b")
    async with client.threads.stream(assistant_id="chat") as thread:
        sent = await (await thread.run.send(tmp_path / "a.png", message_id="m")).output
        edited = await (await thread.run.edit("m", [tmp_path / "b.pdf"])).output
    assert [state["messages"][0]["content"][0]["type"] for state in (sent, edited)] == ["image", "file"]


async def test_bad_input_names_its_cause_and_sends_nothing(proxy, proxied, tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "odd.unheard-of").write_text("x")
    os.mkfifo(tmp_path / "pipe.png")
    for content, options, cause in [
        ([Path("missing.png")], {}, "cannot be read"),
        ([tmp_path], {}, "not a regular file"),
        ([tmp_path / "pipe.png"], {}, "not a regular file"),
        ([tmp_path / "empty.png"], {}, "empty"),
        ([tmp_path / "odd.unheard-of"], {}, "kind"),
        ("", {}, "empty"),
        (None, {}, "needs content"),
        ("hi", {"timeout": 0}, "timeout"),
        ("hi", {"on_approval": True}, "on_approval"),
        ("hi", {"idempotency_key": "k"}, "thread_id"),
        ("hi", {"confg": {}}, "confg"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            await proxied.ask("chat", content, **options)
    assert proxy.requests == []


@once
async def test_a_turn_streams_only_what_its_result_needs(client, proxy, proxied):
    thread_id = (await client.ask("chat", "x" * 100_000, thread_id=uuid4())).thread_id
    result = await proxied.ask("tools", "hi", thread_id=thread_id)
    assert sorted(call.name for call in result.tool_calls) == ["add", "search"]
    assert proxy.received < 250_000, "more than the states before and after the turn"
    assert set(json.loads(proxy.seen("command")[0].body)["stream_mode"]).isdisjoint({"values", "tasks", "tools"})
