"""What `scripts/soak` runs. Each turn is compared with the same turn on a good network."""

import argparse
import asyncio
import gc
import os
import resource
import stat
import sys
import threading
from collections import Counter
from contextlib import suppress
from random import Random

from langgraph_client import RetryPolicy, get_client, get_sync_client
from langgraph_client.errors import LangGraphError, StreamGapError
from servers import real_server
from tests.support.bridge import bridge
from tests.support.chaos import random_fault, take_turn
from tests.support.proxy import Proxy
from tests.support.reading import hi

GRAPHS = "parallel_chat reasoning fail retry approve approve_parallel approve_nested nested fan_out progress tools"
GRAPHS += " tool_error tool_approve client_tools subagent canned approve_while_talking tool_node"
CASES = [(graph, 5, 0.01) for graph in GRAPHS.split()]
CASES += [(graph, *pace) for graph in ("chat", "repeated") for pace in [(200, 0), (30, 0.01)]] * 2
CASES += [("two_replies", 120, 0.1), ("quiet_tool", 5, 0), ("worker_retry", 5, 0.01)]  # the first two outlast `--ttl`
TURNS = 2  # on each thread: a later turn is recovered in another way than the first
HUNG_AFTER = 120
ROUNDS = 10
GAPS_ALLOWED = 0.01  # of the runs. Faults in a row can outlast the events, and then a gap is the right answer.
RETRY = RetryPolicy(max_attempts=30, initial_delay=0.02, max_delay=0.5)


def read_local(path):
    return path


async def converse(client, direct, case, transport):
    """The account of each run on a new thread, and the number of runs that the server made of them."""
    graph, tokens, delay = case
    idle_timeout = 7 if graph == "quiet_tool" else 3  # only a heartbeat, every 5 s, shows that a silence lost nothing
    async with client.threads.stream(
        assistant_id=graph, transport=transport, idle_timeout=idle_timeout, tools=[read_local]
    ) as thread:
        accounts = []
        for _ in range(TURNS):
            accounts += await take_turn(thread, hi(tokens=tokens, delay=delay))
    for account in accounts if transport != "runs" else ():  # see what a replay of that wire lacks, in transports.md
        if graph == "worker_retry":
            del account["event", "lifecycle", 1]
        if count := account.pop(("subgraph", "tools", "completed"), 0):
            account["subgraph", "subagent", "completed"] += count
    return accounts, len(await direct.runs.list(thread.thread_id, limit=100))


def pieces(accounts):
    """With each token as a piece of its own, so that a lost one is not also counted as a repeat."""
    found = Counter()
    for index, account in enumerate(accounts):
        for item in account.elements():
            found.update([(index, token) for token in item[1]] if item[0] == "message" else [(index, item)])
    return found


class Soak:
    def __init__(self, seed, proxy, direct, clients):
        self.counts = Counter(runs=0, faults=0, lost=0, repeated=0, hung=0, errors=0, gaps=0)
        self._random, self._direct, self._clients = Random(seed), direct, clients
        self._expected = {}
        proxy.improvise = self._improvise

    async def learn(self):
        async def learn(case):
            results = await asyncio.gather(*(converse(self._direct, self._direct, case, t) for t in ("sse", "runs")))
            self._expected[case] = {"sse": results[0], "websocket": results[0], "runs": results[1]}

        await asyncio.gather(*map(learn, dict.fromkeys(CASES)))

    async def work_until(self, runs):
        while self.counts["runs"] < runs:
            case, transport = self._random.choice(CASES), self._random.choice(["sse", "websocket", "runs"])
            flavour = self._random.choice(list(self._clients))
            expected, expected_runs = self._expected[case][transport]
            self.counts["runs"] += expected_runs
            try:
                work = converse(self._clients[flavour], self._direct, case, transport)
                accounts, server_runs = await asyncio.wait_for(work, HUNG_AFTER)
            except StreamGapError as error:
                trouble = {"gaps": error}
            except LangGraphError as error:
                trouble = {"errors": error}
            except TimeoutError:
                trouble = {"hung": True}
            else:
                lost, repeated = pieces(expected) - pieces(accounts), pieces(accounts) - pieces(expected)
                trouble = {"lost": lost, "repeated": repeated or server_runs > expected_runs}
                trouble["errors"] = accounts != expected and not (lost or repeated) and "the order differs"
            for kind, detail in trouble.items():
                if detail:
                    self.counts[kind] += 1
                    print(f"{kind}: {case} on {transport}, {flavour}: {detail!r:.500}", flush=True)

    def _improvise(self, request):
        fault = random_fault(self._random, request)
        self.counts["faults"] += fault is not None
        return fault


def holdings():
    gc.collect()
    sockets = 0
    for descriptor in os.listdir("/dev/fd"):
        with suppress(OSError):
            sockets += stat.S_ISSOCK(os.fstat(int(descriptor)).st_mode)
    return {
        "sockets": sockets,
        "tasks": len(asyncio.all_tasks()) + threading.active_count(),
        "blocks": sys.getallocatedblocks(),
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10),
    }


def growth(samples, workers):
    """What the last round holds beyond the second. Pools keep idle connections, two ends each in this process."""
    early, last = samples[1], samples[-1]
    allowed = {"sockets": 2 * workers, "tasks": 0, "blocks": early["blocks"] // 50, "peak MB": early["peak MB"] // 10}
    return [name for name, slack in allowed.items() if last[name] > early[name] + slack]


async def main(url, options):
    with Proxy(url) as proxy:
        user = {"api_key": None, "headers": {"authorization": "Bearer soak"}}
        settings = {"url": proxy.url, "retry": RETRY, **user}
        async with (
            get_client(url=url, **user) as direct,
            get_client(**settings) as async_client,
            bridge(get_sync_client(**settings)) as sync_client,
        ):
            soak = Soak(options.seed, proxy, direct, {"async": async_client, "sync": sync_client})
            await soak.learn()
            samples = []
            for round_ in range(1, ROUNDS + 1):
                await asyncio.gather(*(soak.work_until(options.runs * round_ / ROUNDS) for _ in range(options.workers)))
                await asyncio.sleep(0.5)  # for the proxy to notice the last hang-ups
                proxy.requests.clear()
                samples.append(holdings())
                print("  ".join(f"{name} {n}" for name, n in {**soak.counts, **samples[-1]}.items()), flush=True)
    failures = [kind for kind in ("lost", "repeated", "hung", "errors") if soak.counts[kind]]
    failures += ["gaps"] if soak.counts["gaps"] > GAPS_ALLOWED * soak.counts["runs"] else []
    failures += [f"{name} grew" for name in growth(samples, options.workers)]
    return f"FAILED: {', '.join(failures)}" if failures else print("Nothing was lost, repeated or hung, or left over.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/soak")
    for option, default in {"--runs": 1000, "--seed": 0, "--workers": 16, "--ttl": 8}.items():
        parser.add_argument(option, type=int, default=default)
    arguments = parser.parse_args()
    with real_server("deployed", env={"RESUMABLE_STREAM_TTL_SECONDS": str(arguments.ttl)}) as server_url:
        sys.exit(asyncio.run(main(server_url, arguments)))
