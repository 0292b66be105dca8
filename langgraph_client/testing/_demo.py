"""An agent that shows a little of everything, at a pace that a person can read."""

from __future__ import annotations

from ._script import Script


def demo(delay: float = 0.04) -> Script:
    """`delay` is the seconds between tokens."""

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
