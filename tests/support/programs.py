"""Runs programs as a user would, in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def environment(url=None, **variables):
    return {**os.environ, **({"LANGGRAPH_API_URL": url} if url else {}), **variables}


def run(*command, url=None, input="", cwd=ROOT, **variables):
    """The output of a program that must succeed."""
    options = {"input": input, "cwd": cwd, "env": environment(url, **variables)}
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Exception ignored" not in result.stderr  # how an unclosed resource shows under -W error
    return result.stdout


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)
