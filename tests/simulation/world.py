"""A virtual clock, and a driver of the control plane that runs on it."""

import heapq
import itertools
from functools import partial

from langgraph_client._core.thread.effects import Invoke, Job, Wait, closed_error
from tests.simulation.network import REQUEST, Exchange, call_of

EPOCH = 1_800_000_000.0


class World:
    """Runs one scheduled action at a time, and then wakes the waiters whose conditions hold, as a monitor does."""

    def __init__(self, rng):
        self.rng, self.now = rng, 0.0
        self.waiters = {}
        self.in_flight = 0  # requests that have yet to reach the server
        self._agenda, self._order = [], itertools.count()

    @property
    def date(self):
        return EPOCH + self.now

    def later(self, seconds, action, *arguments):
        """Gives a function that calls it off."""
        entry = [self.now + seconds, next(self._order), action, arguments]
        heapq.heappush(self._agenda, entry)
        return partial(entry.__setitem__, 2, None)

    def step(self):
        """Says whether there was anything left to do."""
        while self._agenda:
            when, _, action, arguments = heapq.heappop(self._agenda)
            if action:
                self.now = when
                action(*arguments)
                self.notify()
                return True
        return False

    def notify(self):
        for wake in [wake for wake, condition in self.waiters.items() if condition()]:
            del self.waiters[wake]
            self.later(0, wake)


class Host:
    """The third driver, beside those of the async and the sync client."""

    def __init__(self, world, network, retry):
        self.retry, self.jobs, self.is_closed = retry, [], False
        self.network, self._world = network, world
        self.listed_at = {}  # by job: when it last asked for the newest runs
        self.on_command = lambda exchange, body: None

    def now(self):
        return self._world.now

    def date(self):
        return self._world.date

    def request(self, call):
        return REQUEST

    def retry_delay(self, backoff, error, began, *, progressed=False):
        return backoff.delay(error, progressed=progressed)

    def spawn(self, procedure, clean_up_time=0):
        if self.is_closed:
            raise closed_error()
        job = Job(procedure)
        self.jobs.append(job)
        delay = 0.02 if self._world.rng.random() < 0.1 else 0  # a thread can be slow to start
        self._begin(job, self._world.later(delay, self._advance, job, None, None))
        return job

    def close(self):
        self.is_closed = True
        for job in self.jobs:
            job.stop()

    def _begin(self, job, undo):
        def interrupt():
            undo()
            job.has_exited = True

        job.interrupt = interrupt

    def _advance(self, job, result=None, failure=None):
        effect = job.advance(result, failure)
        while type(effect) is Wait and effect.condition():
            effect = job.advance(True)
        if effect is None:
            job.has_exited = True
        elif type(effect) is Wait:
            self._begin(job, self._wait(job, effect))
        elif type(effect) is Invoke:
            effect.on_start()
            self._begin(job, self._world.later(self._world.rng.random(), self._advance, job, effect.function()))
        else:
            self._request(job, effect)

    def _request(self, job, effect):
        call = call_of(effect)
        exchange = Exchange(self, effect, partial(self._advance, job), partial(_call_back, self._world, job))
        if exchange.kind == "command":
            self.on_command(exchange, call.json)
        elif call and call.path.endswith("/runs") and not call.params.get("offset"):
            self.listed_at[job] = self._world.date
        self.network.perform(exchange)
        self._begin(job, exchange.hang_up)

    def _wait(self, job, wait):
        world = self._world

        def undo():
            world.waiters.pop(wake, None)
            if call_off:
                call_off()

        def wake():
            if not is_over:
                is_over.append(True)
                undo()
                self._advance(job, bool(wait.condition()))

        is_over = []
        call_off = wait.timeout is not None and world.later(wait.timeout + 1e-6, wake)
        world.waiters[wake] = wait.condition
        return undo


def _call_back(world, job, callback, *arguments):
    try:
        is_only_text = not job.is_done and callback(*arguments)
    except Exception as error:
        job.stop(error)
    else:
        assert not (is_only_text and any(condition() for condition in world.waiters.values())), "a wake would be missed"
