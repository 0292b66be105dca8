"""Runs programs as a user would, in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def environment(url=None, **variables):
    return {**os.environ, **({"LANGGRAPH_API_URL": url} if url else {}), **variables}


def run(*command, url=None, input="", cwd=ROOT, timeout=80, **variables):
    """The output of a program that must succeed, with nothing to complain of."""
    result = subprocess.run(
        command,
        input=input,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(url, **variables),
        timeout=timeout,
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)
