"""Prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks import tables, tape_server
from benchmarks.processes import allow_many_sockets, serving
from benchmarks.tables import Bench


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("langgraph-sdk", "httpx", "aiohttp", "msgspec"))
    hardware = f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {platform.system()}"
    return f"{hardware}, Python {platform.python_version()}, {libraries}"


def main() -> None:
    by_name = {table.__name__: table for table in tables.ALL}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE", help=f"{', '.join(by_name)}; by default, all")
    parser.add_argument("--repeats", type=int, default=5, help="measurements behind each time")
    parser.add_argument("--quick", action="store_true", help="tiny runs, to check that they work")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - by_name.keys():
        parser.error(f"there is no table {unknown.pop()!r}")
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    chosen = [by_name[name] for name in arguments.names] or tables.ALL

    os.environ["no_proxy"] = "127.0.0.1"
    allow_many_sockets()
    print(machine())
    with serving(tape_server.serve) as url:
        bench = Bench(url, 1 if arguments.quick else arguments.repeats, arguments.quick)
        for table in chosen:
            rows = table(bench)
            heading = next(rows)
            print(f"\n## {table.__name__}, at a load of {os.getloadavg()[0]:.1f}\n")
            print(f"| {' | '.join(map(str, heading))} |\n{'|---' * len(heading)}|")
            for row in rows:
                print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
