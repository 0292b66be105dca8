"""Seeded walks through commands, readers and faults, checked against a model of the `approve` graph."""

import asyncio
import os
from dataclasses import dataclass
from random import Random

import pytest

from langgraph_client import RetryPolicy
from langgraph_client.errors import InterruptError, RunCancelledError, StreamClosedError
from tests.faults.conftest import side_by_side, statuses
from tests.support.chaos import random_fault
from tests.support.reading import collect, hi, questions, said, words

SEEDS = int(os.environ.get("FAULT_SEEDS", "6"))
STEPS = 16


@dataclass
class ModelRun:
    tokens: list
    ending: str
    was_cancelled: bool = False


class Walk:
    def __init__(self, net, seed):
        self.net, self.random, network_random = net, Random(seed), Random(seed)
        net.improvise = lambda request: random_fault(network_random, request)
        self.runs, self.answers, self.readers = [], [], []
        self.thread = self.run = None

    @property
    def pauses(self):
        return bool(self.runs) and self.runs[-1].ending == "interrupted"

    async def open(self):
        self.thread = self.net.stream("approve", self.thread and self.thread.thread_id, idle_timeout=1.5)
        await self.thread.__aenter__()

    async def start(self):
        count, discards = self.random.randint(1, 30), self.random.random() < 0.3
        input = hi(tokens=count, delay=self.random.choice([0, 0.005]))
        if self.pauses and not discards:
            with pytest.raises(InterruptError):
                await self.thread.run.start(input=input)
        else:
            self.run = await self.thread.run.start(input=input, discard_interrupts=discards)
            self.runs.append(ModelRun(words("draft", count), "interrupted"))

    async def respond(self):
        if await self.settle() == "interrupted":
            self.answers.append(f"send={len(self.runs)}")
            self.run = await self.thread.run.respond(len(self.runs))
            self.runs.append(ModelRun(words("sent", len(self.runs[-1].tokens)), "completed"))
        else:
            with pytest.raises(InterruptError):
                await self.thread.run.respond("too late")

    async def cancel(self):
        await self.thread.run.cancel()
        if self.runs:
            assert self.thread.status in ("cancelled", self.runs[-1].ending)
            self.runs[-1].was_cancelled = True
            self.runs[-1].ending = self.thread.status

    async def reopen(self):
        if not (self.runs and self.runs[-1].was_cancelled):  # the server may have seen that run end just in time
            self.run = None
            await self.thread.close()
            await self.open()

    async def add_reader(self):
        if self.run:
            self.readers.append(asyncio.ensure_future(self.read(self.run, self.runs[-1])))

    async def break_streams(self):
        await asyncio.sleep(self.random.uniform(0, 0.05))
        self.net.break_streams(self.random.choice(["cut", "close", "stall"]))

    async def settle(self):
        if not self.runs:
            return None
        model, thread = self.runs[-1], self.thread
        await self.read(thread, model)
        assert (thread.status, questions(thread)) == (model.ending, ["send"] * self.pauses)
        return thread.status

    async def read(self, view, model):
        tokens = []
        try:
            async for message in view.messages:
                async for token in message.text:
                    tokens.append(token)
            state = await view.output
        except (RunCancelledError, StreamClosedError) as error:
            assert view.status == "cancelled" if isinstance(error, RunCancelledError) else self.run is not view
            assert tokens == model.tokens[: len(tokens)]
        else:
            assert (tokens, said(state)[-1]) == (model.tokens, "".join(model.tokens))
            assert (await collect(view.values))[-1] == state
            assert [answer for answer in self.answers if answer in state.get("log", ())] == state.get("log", [])


async def test_any_mix_of_commands_readers_and_faults_follows_the_model(network, fake_url, install, transport):
    async def scenario(seed):
        net = network(fake_url, retry=RetryPolicy(max_attempts=30, initial_delay=0.01, max_delay=0.05))
        walk, taken = Walk(net, f"{seed} {install} {transport}"), []
        steps = [walk.start, walk.respond, walk.add_reader, walk.break_streams] * 2 + [walk.cancel, walk.reopen]
        await walk.open()
        try:
            for step in [*walk.random.choices(steps, k=STEPS), walk.settle]:
                taken.append(step.__name__)
                await step()
            await asyncio.gather(*walk.readers)
            assert len(await statuses(net, walk.thread)) == len(walk.runs)
        except Exception as error:
            error.add_note(f"after {' '.join(taken)}")
            raise
        finally:
            await walk.thread.close()
            await asyncio.gather(*walk.readers, return_exceptions=True)

    await side_by_side(scenario, range(SEEDS))
