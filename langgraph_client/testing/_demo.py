"""Ready-made agents, at a pace that a person can read."""

from __future__ import annotations

from functools import partial

from ._messages import Json, text_of
from ._script import Script

_MODEL = "scripted-1"


def demo_assistant(delay: float = 0.04) -> Script:
    """A chat agent that repeats what it is told, unless the message has one of these words.

    `email` calls `send_email`, which needs approval. `weather` calls a tool. `story` gets a long reply, and `flaky` one
    that breaks off and is retried. `delay` is the seconds between tokens.
    """
    say = partial(Script().say, delay=delay, model=_MODEL)
    call = partial(Script.tool, delay=10 * delay, usage={"input_tokens": 1, "output_tokens": 2}, model=_MODEL)

    def answer(state: Json) -> Script:
        said = next((text_of(entry) for entry in reversed(state["messages"]) if entry["type"] == "human"), "")
        if "email" in said.lower():
            draft = {"to": "ana@example.com", "body": "The report is attached."}
            opening = say("I'll send that email once you approve it.")
            return call(opening, "send_email", draft, result=send_email, approval=True).choose(report)
        if "weather" in said.lower():
            looked_up = call(Script(), "get_weather", {"city": "Paris"}, result="sunny")
            return looked_up.say("It is sunny in Paris.", delay=delay, model=_MODEL)
        if "story" in said.lower():
            return say(" ".join(f"On day {day}, the otter found a better stone." for day in range(1, 31)))
        if "flaky" in said.lower():
            return say("The second attempt came through.", failed_attempt="This attempt will not ")
        return say(f"You said: {said}")

    def send_email(args: Json) -> str:
        return f"Sent to {args.get('to')}."

    def report(state: Json) -> Script:
        result = state["messages"][-1]
        if result["additional_kwargs"]:  # the reviewer answered in the tool's place
            return say("All right, nothing was sent.")
        return say(f"Done. {text_of(result).splitlines()[-1]}")

    return Script().choose(answer)


def demo(delay: float = 0.04) -> Script:
    """One turn that shows a little of everything. `delay` is the seconds between tokens."""

    def decide(answer: object) -> Script:
        if str(answer).strip().lower() not in ("y", "yes", "true"):
            return Script().say("All right, nothing was sent. The draft is here if you want it.", delay=delay)
        return (
            Script()
            .tool("send_email", {"to": "team@example.com"}, result="sent", delay=10 * delay)
            .say("Sent. The team now knows about otters.", delay=delay)
        )

    findings = [
        "They hold paws while they sleep. ",
        "They keep a favourite stone. ",
        "Their fur is the densest known. ",
    ]
    draft = (
        "Three things about sea otters: they hold paws so as not to drift apart, they carry a stone "
        "to crack shellfish, and no animal has denser fur."
    )
    return (
        Script()
        .say(
            "I'll look up sea otters, then draft a note for the team.",
            reasoning="Facts first, then a draft.",
            delay=delay,
        )
        .tool("search", {"query": "sea otters"}, deltas=findings, result="3 facts found", delay=8 * delay)
        .subgraph(
            "writer",
            Script()
            .say(draft, delay=delay, node="draft")
            .tool("check_facts", {"claims": 3}, result="all 3 hold", delay=10 * delay),
        )
        .ask({"question": "Send this note to the team?"}, then=decide, node="approval")
    )
