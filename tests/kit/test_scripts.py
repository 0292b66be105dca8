import pytest

from langgraph_client.testing import FakeServer, Script

from .bare import HI, data, of, texts, tokens


async def test_text_streams_a_word_at_a_time_after_its_reasoning(kit, bare):
    kit.add("agent", Script().say("Hello  there", reasoning="hmm"))
    events = await bare.watch()
    deltas = [entry["delta"] for entry in of("messages", events) if "delta" in entry]
    assert deltas == [
        {"type": "reasoning-delta", "reasoning": "hmm"},
        {"type": "text-delta", "text": "Hello  "},
        {"type": "text-delta", "text": "there"},
    ]
    assert of("messages", events)[-1]["usage"] == {"input_tokens": 1, "output_tokens": 3, "total_tokens": 4}


async def test_a_tool_starts_streams_and_finishes(kit, bare):
    kit.add("agent", Script().tool("search", {"q": "otters"}, deltas=["a", "b"], result={"hits": 2}))
    started, first, second, finished = of("tools", await bare.watch())
    assert (started["tool_name"], started["input"]) == ("search", {"q": "otters"})
    assert (first["delta"], second["delta"], finished["output"]["content"]) == ("a", "b", '{"hits": 2}')


async def test_a_script_as_a_result_is_a_subagent(kit, bare):
    kit.add("agent", Script().tool("delegate", result=Script().say("a note")))
    events = await bare.watch()
    started, finished = of("tools", events)
    assert of("lifecycle", events)[1]["cause"]["tool_call_id"] == started["tool_call_id"]
    assert finished["output"]["content"] == "a note"


async def test_a_client_tool_takes_the_answer_as_its_result(kit, bare):
    kit.add("agent", Script().client_tool("read", {"path": "a"}))
    [interrupt] = (await bare.wait(input=HI))["__interrupt__"]
    call = interrupt["value"]["tool_call"]
    assert (call["name"], call["args"]) == ("read", {"path": "a"})
    assert texts(await bare.wait(command={"resume": {call["id"]: "contents"}}))[-1] == "contents"


@pytest.mark.parametrize(("answer", "said"), [("yes", ["hi", "sent", "bye"]), (False, ["hi", "bye"])])
async def test_an_interrupt_branches_on_its_answer(kit, bare, answer, said):
    kit.add("agent", Script().ask("Send?", then=lambda answer: Script().say("sent") if answer else None).say("bye"))
    assert (await bare.wait(input=HI))["__interrupt__"][0]["value"] == "Send?"
    assert texts(await bare.wait(command={"resume": answer})) == said


async def test_parallel_steps_interleave_and_join(kit, bare):
    kit.add("agent", Script().parallel(Script().say(["a", "b"]).say("c"), Script().say(["x", "y"])).say("end"))
    assert tokens(await bare.watch()) == ["a", "x", "b", "y", "c", "end"]


async def test_one_script_twice_in_parallel_runs_twice(kit, bare):
    worker = Script().subgraph("worker", Script().say("done"))
    kit.add("agent", Script().parallel(worker, worker))
    assert texts(await bare.wait(input=HI)) == ["hi", "done", "done"]


async def test_a_subgraph_has_its_own_namespace(kit, bare):
    kit.add("agent", Script().subgraph("child", Script().emit("progress", 50)))
    [event] = [
        event for event in await bare.watch(channels=["custom:progress", "lifecycle"]) if event["method"] == "custom"
    ]
    assert event["params"]["namespace"][0].startswith("child:")
    assert data(event) == {"name": "progress", "payload": 50}


async def test_updates_reach_the_state_and_a_breakpoint_waits(kit, bare):
    kit.add("agent", Script().update(step=1).breakpoint("publish").update(step=2, messages=[["ai", "whole"]]))
    assert (await bare.wait(input={**HI, "user": "u"}))["step"] == 1
    assert (await bare.read("/state"))["next"] == ["publish"]
    state = await bare.wait()
    assert (state["step"], state["user"], texts(state)) == (2, "u", ["hi", "whole"])


@pytest.mark.parametrize(
    "script", [Script().fail("boom"), Script().say("part", error="boom"), Script().tool("t", error="boom")]
)
async def test_a_failure_ends_the_run_with_its_text(kit, bare, script):
    kit.add("agent", script.say("never"))
    events = await bare.watch()
    assert data(events[-1]) == {"event": "failed", "graph_name": "agent", "error": "boom"}
    assert "never" not in tokens(events)


async def test_a_mistake_in_a_branch_fails_the_run_and_says_why(kit, bare):
    kit.add("agent", Script().ask("?", then=lambda answer: "text"))
    await bare.wait(input=HI)
    assert (await bare.wait(command={"resume": 1}))["__error__"]["message"] == "Expected a Script, not 'text'"


async def test_extending_a_script_leaves_it_as_it_was(kit, bare):
    opening = Script().say("one")
    opening.say("two")
    kit.add("agent", opening)
    assert texts(await bare.wait(input=HI)) == ["hi", "one"]


@pytest.mark.parametrize(
    ("mistake", "error", "says"),
    [
        (lambda: Script().say(3), TypeError, "a string or a list"),
        (lambda: Script().say("x", node="a:b"), ValueError, "node's name"),
        (lambda: Script().tool("t", deltas=[1]), TypeError, "a string or a list"),
        (lambda: Script().ask({1, 2}), TypeError, "not JSON serializable"),
        (lambda: Script().update(messages=[{"text": "x"}]), ValueError, "Not a message"),
        (lambda: Script().subgraph("child", "text"), TypeError, "Expected a Script"),
        (lambda: Script().say([{"text": "x"}]), TypeError, "a content block"),
        (lambda: Script().say([{"type": "tool_call"}]), ValueError, "with `tool`"),
        (lambda: Script().say("x", usage={"tokens": 1}), TypeError, "input_tokens"),
        (lambda: Script().tool("t", approval=["accept"]), ValueError, "approve, edit, reject, respond"),
        (lambda: Script().say("x").tool("t", same_message=True), ValueError, "the step before"),
        (lambda: Script().choose(Script()), TypeError, "a function"),
        (lambda: FakeServer(auth={"token": "ana"}), TypeError, "must be a function"),
        (lambda: FakeServer(Script()), TypeError, "by name"),
        (lambda: FakeServer().refuse(200), ValueError, "400 to 599"),
        (lambda: FakeServer().url, RuntimeError, "not listening"),
    ],
)
def test_a_mistake_is_refused_where_it_is_made(mistake, error, says):
    with pytest.raises(error, match=says):
        mistake()


async def test_a_step_can_choose_from_the_state_and_rewrite_the_reply(kit, bare):
    def withhold(state):
        return Script().update(messages=[{"role": "ai", "content": "[withheld]", "id": state["messages"][-1]["id"]}])

    kit.add("agent", Script().say("a secret").choose(withhold).choose(lambda state: None).say("bye"))
    assert texts(await bare.wait(input=HI)) == ["hi", "[withheld]", "bye"]


async def test_a_call_that_needs_no_approval_waits_for_the_review_of_its_message(kit, bare):
    kit.add("agent", Script().tool("look", result="seen").tool("send", approval=["reject"], same_message=True))
    paused = await bare.wait(input=HI)
    assert [request["name"] for request in paused["__interrupt__"][0]["value"]["action_requests"]] == ["send"]
    assert len(paused["messages"]) == 2
    _, _, rejected, seen = (await bare.wait(command={"resume": {"decisions": [{"type": "reject"}]}}))["messages"]
    assert (rejected["name"], rejected["status"], seen["content"]) == ("send", "error", "seen")
