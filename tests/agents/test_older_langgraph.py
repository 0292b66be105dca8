"""Before 1.3, a node's second question has the id of its first. Before that, the state also hides it."""

import json

import httpx
import pytest

from langgraph_client import thread_id_for
from langgraph_client.errors import InterruptError
from langgraph_client.ui import ag_ui_app
from tests.support.reading import hi, id_of, questions


@pytest.fixture(params=["older_graph_url", "one_id_url"])
def url(request, url_of):
    return url_of(request.param.removesuffix("_url"))


async def test_a_second_question_is_shown_and_takes_no_answer_to_the_first(stream):
    async with stream("approve_twice") as thread:
        await (await thread.run.start(input=hi())).output
        old = id_of(thread, "first")
        await (await thread.run.respond("one")).output
        assert (thread.status, questions(thread)) == ("interrupted", ["second"])
        async with stream("approve_twice", thread.thread_id) as tab:
            assert tab.interrupts == thread.interrupts
            with pytest.raises(InterruptError):
                await tab.run.respond("one again", interrupt_id=old)
            output = await (await tab.run.respond("two", interrupt_id=id_of(thread, "second"))).output
    assert (tab.status, "one again" in str(output), "two" in str(output["log"])) == ("completed", False, True)


@pytest.mark.parametrize("transport", ["auto"])
async def test_an_answer_from_another_library_makes_the_first_question_old_too(stream, rest):
    async with stream("approve_twice") as thread:
        await (await thread.run.start(input=hi())).output
        body = {"assistant_id": "approve_twice", "command": {"resume": "theirs"}}
        old = id_of(thread, "first")
        await rest.post(f"/threads/{thread.thread_id}/runs/wait", json=body)
        with pytest.raises(InterruptError):
            await thread.run.respond("ours", interrupt_id=old)
        await thread.output  # their run may still be being read
        assert questions(thread) == ["second"]


@pytest.mark.parametrize("install", ["async"])
async def test_a_page_that_repeats_its_answer_answers_nothing(connect, url):
    client = connect(url)
    app = ag_ui_app(client, assistant_id="approve_twice", user=lambda request: "ana")

    async def post(run_id, **fields):
        messages = [{"id": "m", "role": "user", "content": "hi"}]
        return await page.post("/", json={"threadId": "chat", "runId": run_id, "messages": messages, **fields})

    def question_in(response):
        return json.loads(response.text.strip().splitlines()[-1].removeprefix("data: "))["outcome"]["interrupts"][0]

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://page") as page:
        answer = {"interruptId": question_in(await post("1"))["id"], "status": "resolved"}
        second = question_in(await post("2", resume=[answer | {"payload": "one"}]))
        assert second["id"] != answer["interruptId"]
        late = await post("3", resume=[answer | {"payload": "from an old tab"}])
        assert late.status_code == 409 or question_in(late) == second
        assert "from an old tab" not in str(await client.threads.get_state(thread_id_for("ana", "chat")))
