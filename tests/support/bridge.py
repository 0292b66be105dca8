"""Gives the sync client the async client's face, so that one test covers both. Each blocking step gets a thread."""

import asyncio
import contextvars
import inspect
import threading
from concurrent.futures import Future
from importlib import import_module

_DONE = object()


async def in_thread(function, *args, **kwargs):
    future = Future()
    future.set_running_or_notify_cancel()

    def call():
        try:
            future.set_result(function(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[call], daemon=True).start()
    return bridge(await asyncio.wrap_future(future))


def bridge(value):
    if type(value) is tuple:
        return tuple(map(bridge, value))
    if type(value).__module__.startswith("langgraph_client._sync") or inspect.isgenerator(value):
        return Bridge(value)
    return value


def _async_twin(target):
    module = import_module(type(target).__module__.replace("._sync", "._async"))
    name = type(target).__name__
    return getattr(module, name.removeprefix("Sync"), None) or getattr(module, f"Async{name}")


class _Output:
    def __init__(self, target):
        self._target = target

    def __await__(self):
        return in_thread(lambda: self._target.output).__await__()

    def with_timeout(self, seconds):
        return in_thread(self._target.values.get, seconds)


class Bridge:
    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        if name == "output":
            return _Output(self.target)
        if name == "aclose":
            return lambda: in_thread(self.target.close)
        value = getattr(self.target, name)
        if not inspect.ismethod(value):
            return bridge(value)
        if inspect.iscoroutinefunction(getattr(_async_twin(self.target), name)):
            return lambda *args, **kwargs: in_thread(value, *args, **kwargs)
        return lambda *args, **kwargs: bridge(value(*args, **kwargs))

    def __getitem__(self, key):
        return bridge(self.target[key])

    def __await__(self):
        return in_thread(self.target.get).__await__()

    def __aiter__(self):
        return Bridge(iter(self.target))

    async def __anext__(self):
        item = await in_thread(next, self.target, _DONE)
        if item is _DONE:
            raise StopAsyncIteration
        return item

    async def __aenter__(self):
        return await in_thread(self.target.__enter__)

    async def __aexit__(self, *details):
        return await in_thread(self.target.__exit__, *details)

    def __eq__(self, other):
        return isinstance(other, Bridge) and self.target is other.target

    def __hash__(self):
        return id(self.target)

    def __repr__(self):
        return repr(self.target)
