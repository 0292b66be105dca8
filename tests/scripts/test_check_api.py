import runpy
import shutil
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

SCRIPT = ROOT / "scripts/check-api"
DEFINED = runpy.run_path(str(SCRIPT))
breakages = DEFINED["breakages"]


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        ("def (a, b=1, *, c=2, added=3)", False),
        ("def (a=0, b=1, c=2)", False),
        ("def (a, b=1)", True),
        ("def (a, b=1, *, c=3)", True),
        ("def (a, b=1, *, c=2, added)", True),
        ("def (a, added=0, b=1, *, c=2)", True),
        ("def (a, *, b=1, c=2)", True),
        ("async def (a, b=1, *, c=2)", True),
        ("attribute", True),
    ],
)
def test_a_signature_may_only_grow(changed, breaks):
    assert bool(list(breakages({"f": "def (a, b=1, *, c=2)"}, {"f": changed}))) == breaks


@pytest.mark.parametrize(
    ("name", "is_held"),
    [
        ("langgraph_client.client.RunsClient", True),
        ("langgraph_client.Run.text", True),
        ("langgraph_client.Run.text.__await__", True),
        ("langgraph_client.Run.in_prose", False),
        ("langgraph_client.Run.only_listed", False),
        ("langgraph_client.errors.APIError is a HTTPError", True),
        ("langgraph_client.schema.Item.text", False),
        ("langgraph-client watch --json", True),
        ("langgraph-client watch --record", False),
    ],
)
def test_only_what_the_manual_shows_as_code_is_held(tmp_path, monkeypatch, name, is_held):
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("`run.text` in_prose `APIError`")
    (tmp_path / "docs/cli.md").write_text("```sh\nlanggraph-client watch --json\n```")
    (tmp_path / "docs/reference.md").write_text("`only_listed`")
    monkeypatch.chdir(tmp_path)
    assert DEFINED["is_shown"](name, DEFINED["manual_words"]()) == is_held


def test_only_a_name_that_was_withdrawn_may_go():
    released = {"langgraph_client.Transport.send": "def (self)", "langgraph_client.Transport.listen": "def (self)"}
    assert list(breakages(released, {})) == ["langgraph_client.Transport.listen: it is gone"]


def test_a_name_an_argument_and_a_flag_that_are_gone_are_each_reported(tmp_path):
    package = shutil.copytree(ROOT / "langgraph_client", tmp_path / "langgraph_client")
    renames = {"def get_tree(": "def tree(", "delete_threads": "with_threads", '"--json"': '"--jsonl"'}
    for path in package.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        for old, new in renames.items():
            source = source.replace(old, new)
        path.write_text(source, encoding="utf-8")
    result = subprocess.run([sys.executable, SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "langgraph_client.ThreadStream.agent.get_tree: it is gone" in result.stderr
    assert "AssistantsClient.delete: Parameter was removed (delete_threads)" in result.stderr
    assert "langgraph-client watch --json: it is gone" in result.stderr
