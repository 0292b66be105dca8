"""The README's streaming example, on a real `create_agent` graph."""

import asyncio
from uuid import uuid4

from langgraph_client import thread_id_for
from tests.chat.conftest import PROVIDERS, lines, only
from tests.faults.conftest import side_by_side
from tests.support.manual import PROGRAMS
from tests.support.programs import python
from tests.support.reading import first, words


def example(**changes):
    code = PROGRAMS[1].code
    for name, text in {"graph": '"assistant"', "says": '"Email the report to Ana"', "chat": '"first chat"'}.items():
        assert code.count(text) == 1
        code = code.replace(text, repr(changes[name]))
    return code


@only("auto", "async")
async def test_it_goes_through_a_stop_an_approval_and_a_retry(stream, field_url, outbox):
    async def play(graph):
        chat = str(uuid4())

        def run(says):  # the mock provider picks its script by the message
            return asyncio.to_thread(
                python, "-W", "error", "-c", example(graph=graph, says=says, chat=chat), url=field_url
            )

        async with stream(graph, thread_id_for("sam", chat)) as thread:
            program = asyncio.create_task(run("slow"))
            await first(thread.tool_calls)
            await thread.run.cancel()
            assert await program == ""

            assert await run("email") == "\nResult: sent to a@example.com\n"
            assert await outbox(thread) == ["a@example.com"]

            reply = "".join(words("ok", 40))
            assert await run("flaky") == f"Half a {reply}"
            assert (await lines(thread))[-2:] == ["flaky", reply]

    await side_by_side(play, PROVIDERS)
