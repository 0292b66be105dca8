"""`ai_sdk_chunks` and `ag_ui_events`, and what each part of a run becomes."""

from uuid import uuid4

import pytest

from langgraph_client import get_client, get_sync_client
from langgraph_client.errors import InvalidInputError
from langgraph_client.testing import FakeServer, Script
from langgraph_client.ui import ag_ui_events, ai_sdk_chunks
from tests.support.manual import PROGRAMS
from tests.support.programs import python
from tests.ui.conftest import AiSdk, events_in, text_in

HELPER = Script().say("Found it.").tool("check", result="holds")
EVERYTHING = (
    Script()
    .say("Looking.", reasoning="Hmm.")
    .emit("progress", {"done": 1})
    .update(plan=["a"])
    .tool("search", {"query": "otters"}, deltas=["one"], result={"hits": 1})
    .tool("helper", result=HELPER)
    .subgraph("writer", Script().say("Written."))
)


@pytest.fixture(scope="module")
def fake():
    with FakeServer({"everything": EVERYTHING, "failing": Script().say("Half", error="boom")}) as server:
        yield server


async def events_of(encode, url):
    """On the thread protocol, which alone carries a tool's deltas."""
    async with (
        get_client(url=url) as client,
        client.threads.stream(assistant_id="everything", transport="sse") as thread,
    ):
        return events_in("".join([frame async for frame in encode(await thread.run.send("hi"))]))


def of_type(events, kind, *fields):
    return [tuple(event.get(field) for field in fields) for event in events if event["type"] == kind]


@pytest.mark.parametrize("agent", ["everything", "failing"])
async def test_an_async_and_a_sync_run_give_what_the_app_sends(site, protocol, fake, agent):
    chat = await site(fake.url, agent, state_keys=["plan"])
    request = chat.saying("hi")
    sent = (await chat.post(request)).text.replace(": heartbeat\n\n", "")
    assert protocol.has_ended(sent)

    def encode(run):
        if isinstance(protocol, AiSdk):
            return ai_sdk_chunks(run, state_keys=["plan"])
        return ag_ui_events(run, thread_id=chat.chat, run_id=request["runId"], state_keys=["plan"])

    async with chat.client.threads.stream(chat.thread_id, assistant_id=agent, transport="runs") as thread:
        assert "".join([frame async for frame in encode(thread.current_run)]) == sent
    with (
        get_sync_client(url=fake.url) as client,
        client.threads.stream(chat.thread_id, assistant_id=agent, transport="runs") as thread,
    ):
        assert "".join(encode(thread.current_run)) == sent


async def test_the_ai_sdk_gets_a_tools_subagent_as_data_and_a_nodes_as_the_assistant(fake):
    chunks = await events_of(ai_sdk_chunks, fake.url)
    assert of_type(chunks, "text-delta", "delta") == [("Looking.",), ("Written.",)]
    assert of_type(chunks, "data-progress", "data", "transient") == [({"done": 1}, True)]
    assert of_type(chunks, "tool-output-available", "output", "preliminary") == [
        ("one", True),
        ({"hits": 1}, None),
        ("holds", None),
    ]
    news = [data for (data,) in of_type(chunks, "data-subagent", "data")]
    assert [(data["event"], data.get("name") or data.get("delta") or data.get("output")) for data in news] == [
        *[("start", "helper"), ("text", "Found "), ("text", "it."), ("tool-input", None), ("tool-output", "holds")],
        *[("end", None), ("start", "writer"), ("end", None)],
    ]
    assert len(of_type(chunks, "start-step")) == len(of_type(chunks, "finish-step")) == 4


async def test_the_ai_sdk_gets_the_usage_of_the_turn_and_of_its_subagents_too(fake):
    chunks = await events_of(ai_sdk_chunks, fake.url)
    ((whole,),) = of_type(chunks, "data-usage", "data")
    assert whole["totalTokens"] > chunks[-1]["messageMetadata"]["usage"]["totalTokens"] > 0


async def test_ag_ui_gets_each_subagents_work_under_its_id(fake):
    events = await events_of(ag_ui_events, fake.url)
    (helper, name, call_id), (_, *rest) = of_type(
        events, "SUBAGENT_STARTED", "subagentRunId", "name", "parentToolCallId"
    )
    assert (name, rest) == ("helper", ["writer", None])
    calls = of_type(events, "TOOL_CALL_START", "toolCallName", "subagentRunId", "toolCallId")
    assert [call[:2] for call in calls] == [("search", None), ("helper", None), ("check", helper)]
    assert calls[1][2] == call_id
    assert of_type(events, "TEXT_MESSAGE_START", "subagentRunId") == [(None,), (helper,), (None,)]
    assert of_type(events, "CUSTOM", "name", "value") == [
        ("progress", {"done": 1}),
        ("tool_delta", {"toolCallId": calls[0][2], "delta": "one"}),
    ]


def test_the_manuals_flask_route_streams_a_reply(fake_url):
    (block,) = (block for block in PROGRAMS if "Flask(" in block.code)
    request = AiSdk().body(str(uuid4()), [AiSdk().message("user", "hi")])
    visit = f"""
app.secret_key, browser = "for this test", app.test_client()
with browser.session_transaction() as signed_in:
    signed_in["user_id"] = "ana"
print(browser.post("/api/chat", json={request!r}).text, end="")
"""
    body = python("-c", block.code + visit, url=fake_url)
    assert (text_in(body), AiSdk().has_ended(body)) == ("You said: hi", True)


def test_they_need_no_web_framework_and_the_apps_name_their_extra(fake):
    program = """
import sys
sys.modules["starlette"] = None
from langgraph_client import get_sync_client
from langgraph_client.ui import ai_sdk_app, ai_sdk_chunks
with get_sync_client() as client, client.threads.stream(assistant_id="everything") as thread:
    print(list(ai_sdk_chunks(thread.run.send("hi")))[-1].strip())
try:
    ai_sdk_app(client, "everything", user=str)
except ImportError as error:
    print(str(error).split(": ")[-1])
"""
    assert python("-c", program, url=fake.url) == "data: [DONE]\npip install 'langgraph-client[ui]'\n"


@pytest.mark.parametrize("encode", [ai_sdk_chunks, ag_ui_events])
def test_anything_but_a_run_is_refused(encode):
    with pytest.raises(InvalidInputError, match="not a dict"):
        encode({"run_id": "1"})
