import ast
import re
import runpy
import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

Module = runpy.run_path(str(ROOT / "scripts/generate-sync"))["Module"]


def as_sync(source):
    return Module(source.encode()).as_sync().decode()


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("@cached\nasync def aclose(): await é.aclose()", "@cached\ndef close(): é.close()"),
        ("async with a as b:\n async for c in b: pass", "with a as b:\n for c in b: pass"),
        ("[await a async for a in b async for c in a]", "[a for a in b for c in a]"),
        ("f'{await anext(a)} await {{aclose}}'", "f'{next(a)} await {{aclose}}'"),
        ("a: Awaitable[dict[str, list[tuple[Run]]]]", "a: dict[str, list[tuple[SyncRun]]]"),
        ("a: Coroutine[Any, Any, AsyncGenerator[int, None]]", "a: Generator[int, None, None]"),
        ("from a._async.run import Run\nRun(schema.Run)", "from a._sync.run import SyncRun\nSyncRun(schema.Run)"),
        ("from a.schema import Run\nRun()", "from a.schema import Run\nRun()"),
        ("fail('Run it with an httpx.AsyncClient.')", "fail('Run it with an httpx.Client.')"),
        ('"""A `Run`, until `run.aclose()`."""', '"""A `SyncRun`, until `run.close()`."""'),
    ],
)
def test_code_is_made_sync(source, expected):
    assert as_sync(source) == expected


def test_prose_is_left_alone():
    source = '"""Run records that await an answer, async for now."""\nfail("Agent: await it")  # await the Run'
    assert as_sync(source) == source


def prose_in(path):
    nodes = ast.walk(ast.parse(path.read_bytes()))
    strings = [
        node.value.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    ]
    return sorted(re.sub(r"`[\w.()]+`", "", text).split() for text in strings if isinstance(text, str))


def test_every_docstring_of_the_sync_client_has_the_words_of_its_source():
    sources = [path for path in ROOT.glob("langgraph_client/_async/**/*.py") if path.parent.name != "native"]
    assert sources
    for source in sources:
        twin = ROOT / "langgraph_client/_sync" / source.relative_to(ROOT / "langgraph_client/_async")
        assert prose_in(twin) == prose_in(source), twin


def test_whatever_is_in_the_sync_folder_is_stale_and_overwritten_but_for_native(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    package = tmp_path / "langgraph_client"
    for name in ("_async/a.py", "_sync/a.py", "_sync/a.py.orig", "_sync/gone/b.py", "_sync/native/c.py"):
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_bytes(b"await a\n" if "_async" in name else b"<<<<<<< \xff")

    command = [sys.executable, tmp_path / "scripts/generate-sync"]
    assert [subprocess.run(command + options).returncode for options in (["--check"], [], ["--check"])] == [1, 0, 0]
    assert sorted(path.name for path in package.glob("_sync/**/*")) == ["a.py", "c.py", "native"]
    assert (package / "_sync/a.py").read_text().endswith("Do not edit.\na\n")
