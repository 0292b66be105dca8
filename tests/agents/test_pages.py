"""What browsers get of teams, middleware and summaries."""

import pytest

from tests.faults.conftest import side_by_side
from tests.ui.conftest import AgUi, events_in, protocol, site, text_in  # noqa: F401 (fixtures)

# ruff: noqa: F811


def snapshots_in(response):
    return [event["messages"] for event in events_in(response.text) if event["type"] == "MESSAGES_SNAPSHOT"]


async def test_no_browser_gets_an_inner_call_or_what_middleware_wrote(site, url):
    async def scenario(case):
        graph, settings = case
        page = await site(url, graph, **settings)
        first = await page.say("Brest")
        second = await page.say("Cork", *await page.stored())
        assert text_in(first.text)
        secret = '"INTERNAL instructions"' if graph == "pinned" else "INTERNAL"  # that one's model echoes them
        assert secret not in first.text + second.text + (await page.ask("messages")).text

    cases = [(graph, {}) for graph in ("screened", "tool_with_model", "pinned")]
    cases += [("rag", {"reply_nodes": ["write"]}), ("pinned", {"transport": "sse"})]
    await side_by_side(scenario, cases)


async def test_subagents_that_share_a_task_are_not_the_main_agent(site, url):
    events = events_in((await (await site(url, "team_in_one_task")).say("Brest Cork")).text)
    theirs = {event.get("messageId") for event in events if "subagentRunId" in event}
    own = [event for event in events if "subagentRunId" not in event and event.get("messageId", "") not in theirs]
    assert "".join(e["delta"] for e in own if e["type"] in ("text-delta", "TEXT_MESSAGE_CONTENT")) == "All in."
    assert {e.get("toolName") or e.get("toolCallName") for e in own} == {None, "research"}


async def test_a_page_has_the_plan_that_a_paused_subgraph_asks_about(site, url):
    page = await site(url, "nested_pause")
    response = await page.say("go")
    assert text_in(response.text) == "The plan is to sail at dawn."
    assert all("sail at dawn" in str(messages) for messages in [*snapshots_in(response), await page.stored()])


async def test_a_page_keeps_the_turns_that_were_summarised(site, url):
    page = await site(url, "summarised")
    for word in ("Aran", "Brest", "Cork", "Dover"):
        response = await page.say(word, *await page.stored())
        for messages in [*snapshots_in(response), await page.stored()]:
            assert "About Aran." in str(messages)
        assert "DIGEST" not in response.text + str(await page.stored())


@pytest.mark.parametrize("protocol", [AgUi()])
async def test_an_approval_can_be_corrected_after_a_bad_edit(site, url, protocol):
    page = await site(url, "mailer_per_call")
    await page.say("email ana")
    for arguments in ({"recipient": "bob"}, {"to": "bob"}):
        body = protocol.approving(page.chat, await page.stored())
        body["resume"][0]["payload"]["editedArgs"] = arguments
        response = await page.post(body)
    assert "sent to bob" in text_in(response.text)
