"""What it costs to have the client at all: the install, and the import."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distributions, version
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_UV = [sys.executable, "-m", "uv", "--quiet"]


@dataclass(frozen=True)
class Install:
    python: Path
    packages: int
    size: int


def build_wheel(folder: Path) -> Path:
    subprocess.run([*_UV, "build", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def peer_requirement() -> str:
    return f"langgraph-sdk=={version('langgraph-sdk')}"


def install(requirement: str, folder: Path) -> Install:
    """Into an empty virtual environment. The size leaves out bytecode."""
    python = folder / "bin/python"
    subprocess.run([*_UV, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*_UV, "pip", "install", "--compile-bytecode", "--python", python, requirement], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    size = sum(path.stat().st_size for path in site.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return Install(python, len(list(distributions(path=[str(site)]))), size)


def import_time(python: Path, statement: str, tries: int) -> float:
    """The least CPU time that it took."""
    program = f"from time import process_time as now; began = now(); {statement}; print(now() - began)"
    return min(float(subprocess.check_output([python, "-I", "-c", program])) for _ in range(tries))
