"""Prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import tables, tape_server
from benchmarks.footprint import ROOT
from benchmarks.processes import allow_many_sockets, serving
from benchmarks.tables.bench import Bench


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("langgraph-sdk", "httpx", "aiohttp", "msgspec"))
    hardware = f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {platform.system()}"
    return f"{hardware}, Python {platform.python_version()}, {libraries}"


def check_out(commit: str, folder: str) -> str:
    archive = subprocess.check_output(["git", "archive", "--end-of-options", commit, "langgraph_client"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def main() -> None:
    by_name = {table.__name__: table for table in tables.ALL}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE", help=f"{', '.join(by_name)}; by default, all")
    parser.add_argument("--repeats", type=int, default=3, help="measurements behind each time")
    parser.add_argument("--against", metavar="COMMIT", help="also measure that commit's client, where a table compares")
    parser.add_argument("--quick", action="store_true", help="tiny runs on the tape server, to check that they work")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - by_name.keys():
        parser.error(f"there is no table {unknown.pop()!r}")
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    chosen = [by_name[name] for name in arguments.names] or (tables.SELF_CONTAINED if arguments.quick else tables.ALL)

    os.environ["no_proxy"] = "127.0.0.1"
    allow_many_sockets()
    print(machine())
    with TemporaryDirectory() as folder, serving(tape_server.serve) as url:
        earlier = check_out(arguments.against, folder) if arguments.against else None
        bench = Bench(url, 1 if arguments.quick else arguments.repeats, arguments.quick, earlier)
        for table in chosen:
            rows = table(bench)
            heading = next(rows)
            print(f"\n## {table.__name__}, at a load of {os.getloadavg()[0]:.1f}\n")
            print(f"| {' | '.join(map(str, heading))} |\n{'|---' * len(heading)}|")
            for row in rows:
                print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
