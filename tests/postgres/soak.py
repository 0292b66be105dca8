"""What `scripts/soak pg` and `scripts/soak aegra` run. Each turn is compared with what the server stored."""

import argparse
import asyncio
import itertools
import os
import signal
import sys
import tempfile
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

from langgraph_client import RetryPolicy, get_client
from langgraph_client.errors import LangGraphError
from servers import deployment
from tests.support.chaos import random_fault
from tests.support.proxy import Proxy

SCRIPTS = ["hi", "weather", "think", "long"]
VICTIMS = [("worker1", signal.SIGKILL), ("redis", signal.SIGTERM), ("worker2", signal.SIGKILL)]
QUICK_RECOVERY = {"LG_BG_JOB_HEARTBEAT": "10", "LEASE_DURATION_SECONDS": "15", "HEARTBEAT_INTERVAL_SECONDS": "5"}
RETRY = RetryPolicy(max_attempts=60, initial_delay=0.05, max_delay=1)
HUNG_AFTER = 180


async def take_turn(client, transport, script):
    """Says `exact`, or what differs. A server that is being killed may fail a run, which the client must then say."""
    async with client.threads.stream(uuid.uuid4(), assistant_id="assistant", transport=transport) as thread:
        run = await thread.run.send(script)
        await run.output
        read = [await message.text async for message in run.messages if not message.withdrawn]
        stored = await thread.transcript()
    replies = [message.text for message in stored if message.role == "assistant"]
    if sorted(read) != sorted(replies) or await run.text != replies[-1]:
        print(f"wrong: {script} on {transport}: read {read!r:.300}, stored {replies!r:.300}", flush=True)
        return "wrong"
    return "exact"


async def work(client, random, counts, runs):
    while counts["runs"] < runs:
        counts["runs"] += 1
        turn = take_turn(client, random.choice(["auto", "sse"]), random.choice(SCRIPTS))
        try:
            counts[await asyncio.wait_for(turn, HUNG_AFTER)] += 1
        except LangGraphError as error:
            counts[type(error).__name__] += 1
        except TimeoutError:
            counts["hung"] += 1


async def kill(folder, counts, seconds):
    """`servers/deploy` starts each process again."""
    for name, how in itertools.cycle(VICTIMS):
        await asyncio.sleep(seconds)
        with suppress(ProcessLookupError):
            os.kill(int((folder / f"{name}.pid").read_text()), how)
            counts["kills"] += 1


async def main(url, folder, options):
    random, counts = Random(options.seed), Counter()
    with Proxy(url) as proxy:
        proxy.improvise = lambda request: random_fault(random, request)
        async with get_client(url=proxy.url, api_key=None, retry=RETRY) as client:
            killer = asyncio.create_task(kill(folder, counts, options.every))
            await asyncio.gather(*(work(client, random, counts, options.runs) for _ in range(options.workers)))
            killer.cancel()
    print("  ".join(f"{name} {count}" for name, count in counts.items()))
    return "FAILED" if counts["wrong"] or counts["hung"] or counts["exact"] < 0.9 * counts["runs"] else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("server", choices=["pg", "aegra"])
    for option, default in {"--runs": 300, "--seed": 0, "--workers": 8, "--every": 30}.items():
        parser.add_argument(option, type=int, default=default)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, "deployment")
        with deployment(arguments.server, env={"PID_LINK": str(link), **QUICK_RECOVERY}) as server_url:
            sys.exit(asyncio.run(main(server_url, link, arguments)))
