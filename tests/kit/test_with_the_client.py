"""The kit as its users meet it: under the client, on every wire."""

from pathlib import Path

from langgraph_client import thread_id_for
from langgraph_client.testing import Script, demo_assistant

# Written by the first release's `Recorder`, from the field server: "email", its approval, then "cite".
VERSION_1 = Path(__file__).with_name("version_1.jsonl")
CITATION = {"type": "citation", "url": "https://example.com/otters"}


async def test_the_demo_assistant_sends_an_email_once_it_is_approved(kit, connect, transport):
    kit.add("assistant", demo_assistant(delay=0))
    stream = connect(kit.url).threads.stream(thread_id_for("ana", "1"), assistant_id="assistant", transport=transport)
    async with stream as thread:
        run = await thread.run.send("Email the report to Ana")
        assert "".join([text async for text in run.text]) == "I'll send that email once you approve it."
        [approval] = thread.approvals
        run = await thread.run.decide([approval.edit({"to": "ben@example.com"})])
        assert (await run.text, thread.approvals) == ("Done. Sent to ben@example.com.", [])

        await (await thread.run.send("email again")).text
        run = await thread.run.decide([thread.approvals[0].reject()])
        assert await run.text == "All right, nothing was sent."


async def test_blocks_usage_and_a_retry_reach_the_client(kit, connect, transport):
    blocks = [{"type": "text", "text": "An otter.", "annotations": [CITATION]}, {"type": "image", "url": "otter.png"}]
    usage = {"input_tokens": 7, "output_tokens": 3}
    kit.add("agent", Script().say(blocks, failed_attempt="A be", usage=usage, model="small"))
    async with connect(kit.url).threads.stream(assistant_id="agent", transport=transport) as thread:
        run = await thread.run.send("hi")
        failed, _ = [message async for message in run.messages]
        assert (await failed.text, failed.status) == ("A be", "abandoned")
        assert run.usage_by_model["small"]["total_tokens"] == 10
        text, image = (await thread.transcript())[-1].content
        assert (text["annotations"], image["url"]) == ([CITATION], "otter.png")


async def test_a_recording_of_the_first_release_still_plays(kit, connect, transport):
    kit.replay("assistant", VERSION_1)
    async with connect(kit.url).threads.stream(assistant_id="assistant", transport=transport) as thread:
        await (await thread.run.send("email")).text
        [approval] = thread.approvals
        assert (approval.name, approval.args) == ("send_email", {"to": "a@example.com", "body": "hi"})
        assert await (await thread.run.decide([approval.approve()])).text == "Result: sent to a@example.com"

        run = await thread.run.send("cite")
        [message] = [await message.output async for message in run.messages]
        assert (message.text, message.tool_calls) == ("Otters hold hands.", [])
        assert run.usage_by_model["claude-sonnet-4-5"]["output_tokens"] == 5
