import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

import pytest

from langgraph_client import errors, schema
from langgraph_client._core.thread import tables
from langgraph_client.cli._main import _parser
from tests.support.manual import BLOCKS, GUIDES, PAGES, PROGRAMS
from tests.support.programs import ROOT, python

SHELLS = ("sh", "bash", "shell")
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"].keys()
FILES = {block.file for block in BLOCKS}
SERVE = (ROOT / "servers/serve").read_text()
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def test_no_block_escapes_the_tests_under_another_name():
    assert {block.language for block in BLOCKS} <= {"python", *SHELLS, "jsx", "text", "json", "toml", ""}


@pytest.mark.parametrize("block", [block for block in PROGRAMS if block.page not in GUIDES], ids=str)
def test_a_python_block_runs(block, fake_url, tmp_path):
    assert ("async def main" not in block.code) or ("asyncio.run(" in block.code)
    (tmp_path / "test_block.py").write_text(block.code, encoding="utf-8")
    has_tests = re.search(r"^(async )?def test_", block.code, re.MULTILINE)
    runner = ["-m", "pytest"] if has_tests else ["-W", "error"]
    python(*runner, "test_block.py", url=fake_url, cwd=tmp_path)


def commands_in(script):
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;")
        lexer.whitespace_split = True
        command = []
        for word in [*lexer, ";"]:
            if word.strip("|&;"):
                command += [word] if command or not re.match(r"\w+=", word) else []
            elif command:
                yield command
                command = []


def check_shell(script):
    """Most of these install, serve or take minutes. So they are not run, but all that they name must exist."""
    assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0
    for program, *arguments in commands_in(script):
        match program.removeprefix(".venv/bin/"), arguments:
            case "langgraph-client", _:
                _parser().parse_args([str(uuid4()) if word.startswith("$") else word for word in arguments])
            case "pip", ["install", *targets]:
                assert set(re.findall(r"\w+", " ".join(re.findall(r"\.\[(.*?)\]", " ".join(targets))))) <= EXTRAS
            case "langgraph", ["dev", *options]:
                assert set(filter(re.compile("--").match, options)) <= set(re.findall(r"--[\w-]+", SERVE))
            case "python" | "python3", ["-m", module, *options]:
                assert find_spec(module)
                if own_files := list(ROOT.glob(f"{module.partition('.')[0]}/**/*.py")):
                    check_options(options, own_files)
            case "python" | "python3", [path, *options]:
                assert (ROOT / path).exists()
                check_options(options, [ROOT / path])
            case "uvicorn", [target, *_]:
                module, _, name = target.partition(":")
                assert f"{module}.py" in FILES or hasattr(import_module(module), name)
            case name, _ if "/" in name:
                assert os.access(ROOT / name, os.X_OK)
            case name, _:
                assert name in ("cd", "export", "source") or shutil.which(name, path=PATH)
        for path in filter(re.compile(r"(tests|examples|scripts|benchmarks)/").match, arguments):
            assert (ROOT / path.partition("::")[0]).exists()


def check_options(options, files):
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    assert [name for name in re.findall(r"(?<!\S)--[\w-]+", " ".join(options)) if f'"{name}"' not in source] == []


@pytest.mark.parametrize("block", [block for block in BLOCKS if block.language in SHELLS], ids=str)
def test_a_shell_block_names_what_exists(block, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_API_URL", "as the reader has set it")
    check_shell(block.code)


@pytest.mark.parametrize(
    "script",
    [
        "echo 'unclosed",
        "scripts/missing",
        "A=b no-such-program",
        "pip install '.[cli,missing]'",
        "langgraph dev --missing",
        "python -m missing",
        "python -m fake_server --missing 1 &",
        "python examples/missing.py",
        "pytest tests/missing",
        "uvicorn examples.relay:missing",
        "echo hi | langgraph-client demo --missing",
    ],
)
def test_a_wrong_shell_block_is_caught(script):
    with pytest.raises((AssertionError, SystemExit)):
        check_shell(script)


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    links = {ROOT / link for link in re.findall(r"\]\(([^):#]+)[)#]", PAGES[0].read_text(encoding="utf-8"))}
    assert [link for link in links if not link.exists()] == []
    assert {page.name for page in PAGES if page not in links} == {"README.md", "index.md"}


def test_the_site_builds_with_no_warning_and_has_every_public_name(tmp_path):
    python("-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path)
    words = set(re.findall(r"\w+", (tmp_path / "reference/index.html").read_text(encoding="utf-8")))
    for module in ("", ".cli", ".client", ".parts", ".testing", ".ui"):
        assert set(import_module(f"langgraph_client{module}").__all__) - words == set()
    for module in (errors, schema):
        assert set(re.findall(r"^(?:class )?([A-Z]\w+)\b", inspect.getsource(module), re.MULTILINE)) - words == set()


def test_troubleshooting_names_every_error_that_is_raised():
    kinds = {kind.__name__ for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, Exception)}
    page = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
    assert kinds - set(re.findall(r"\w+", page)) == set()


@pytest.mark.parametrize("table", [tables.COMMAND, tables.RUN, tables.SERVER_RUN], ids=["command", "run", "server run"])
def test_the_architecture_shows_a_state_table_as_it_is(table):
    rows = [
        f"| {state} | {', '.join(f'{event} → {after}' for event, after in moves.items())} |".replace("  ", " ")
        for state, moves in table.items()
    ]
    assert "\n".join(rows) in (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
