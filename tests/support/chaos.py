"""Random faults, and an account of a turn that is the same whenever nothing was lost or repeated."""

import json
import re
from collections import Counter

from langgraph_client.errors import RunFailedError
from tests.support.proxy import Fault
from tests.support.reading import collect, said


def random_fault(random, request, *, stalls=True):
    """A fault that the client must ride out, for about half of the streams and commands and a tenth of the reads."""
    busy = {"status": random.choice([429, 502, 503]), "headers": random.choice([{}, {"retry-after": "0"}])}
    choices = [Fault("answer", **busy), Fault("drop_request"), Fault("drop_reply"), Fault("delay", seconds=0.1)]
    if request.kind == "command":
        choices += [Fault("replace_reply", status=504), Fault("deliver_late", seconds=0.2)]
    if request.carries_events:
        skip = int(2 ** random.uniform(0, 7)) - 1
        choices += [Fault(how, skip=skip) for how in ["cut", "close"] * 4 + ["stall"] * stalls]
    return random.choice(choices) if random.random() < (0.1 if request.kind == "read" else 0.6) else None


async def account_of(run):
    """Counts all that the readers of `run` get, without its ids, and with each order that the graph fixes."""
    account = Counter()
    try:
        async for message in run.all_messages:
            account["message", tuple(await _until_failure(message.text)), message.status] += 1
        async for call in run.all_tool_calls:
            account["tool call", call.name, tuple(await collect(call.deltas)), call.status] += 1
        async for child in run.subgraphs:
            await collect(child.values)
            account["subgraph", child.graph_name, child.status] += 1
        async for state in run.values:
            account["state", tuple(sorted(said(state))), tuple(sorted(state.get("log", ())))] += 1
        account["output", tuple(sorted(said(await run.output)))] += 1
    except RunFailedError:
        account["failure"] += 1
    for event in await _until_failure(run.events):
        name = event["params"]["data"].get("name") if event["method"] == "custom" else None
        if name != "progress":  # a transformer channel, which no server replays
            account["event", event["method"], len(event["params"]["namespace"])] += 1
    for interrupt in run.interrupts:
        account["interrupt", re.sub(r"call-\d+", "", json.dumps(interrupt["value"], sort_keys=True))] += 1
    account["status", run.status] += 1
    return account


async def _until_failure(projection):
    items = []
    try:
        async for item in projection:
            items.append(item)
    except RunFailedError:
        pass
    return items


async def take_turn(thread, input):
    """Start a run and answer each pause. Gives the account of each run."""
    accounts = [await account_of(await thread.run.start(input=input))]
    while thread.interrupts:
        answers = {interrupt["interrupt_id"]: "yes" for interrupt in thread.interrupts}
        accounts.append(await account_of(await thread.run.respond_all(answers)))
    return accounts
