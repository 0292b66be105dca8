"""Chooses the part of the matrix of servers, wires and flavours that runs. `FULL_MATRIX=1` runs all of it.

A test that is parametrised by `transport` and `install`, or by `setup`, runs on each wire with one flavour. The
flavours go round the wires, in an order that differs from test to test but not from run to run, and `sync` is always
among them. A setup marked `short_pass` takes only the tests marked `everywhere`.
"""

import itertools
import os
import random
from collections import Counter, defaultdict

import pytest


@pytest.hookimpl(trylast=True)  # after `-k`, so that a setup that is asked for by name is not then left out
def pytest_collection_modifyitems(config, items):
    if not os.environ.get("FULL_MATRIX"):
        spared = {*beyond_the_short_pass(items), *off_the_diagonal(items)}
        config.hook.pytest_deselected(items=list(spared))
        items[:] = [item for item in items if item not in spared]


def beyond_the_short_pass(items):
    return (
        item for item in items if item.get_closest_marker("short_pass") and not item.get_closest_marker("everywhere")
    )


def off_the_diagonal(items):
    cases = Counter()
    for (test, _), square in squares(items).items():
        cases[test] += 1
        wires, flavours = (sorted(set(axis)) for axis in zip(*square, strict=True))
        if len(wires) > 1 and len(square) == len(wires) * len(flavours):  # otherwise the pairs were picked by hand
            shuffle = random.Random(f"{test} {cases[test]}").shuffle
            shuffle(wires)
            shuffle(flavours)
            flavours.sort(key=lambda flavour: flavour != "sync")
            kept = set(zip(wires, itertools.cycle(flavours)))
            yield from (item for pair, alike in square.items() if pair not in kept for item in alike)


def squares(items):
    """For each case of each test, its items by wire and flavour."""
    found = defaultdict(lambda: defaultdict(list))
    for item in items:
        params = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        if hasattr(setup := params.get("setup"), "flavour") and not item.get_closest_marker("short_pass"):
            params |= {"setup": setup.server, "transport": setup.transport, "install": setup.flavour}
        if {"transport", "install"} <= params.keys():
            pair = str(params.pop("transport")), params.pop("install")
            found[item.nodeid.partition("[")[0], repr(params)][pair].append(item)
    return found
