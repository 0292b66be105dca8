import shutil
import subprocess
import sys

from tests.support.programs import ROOT


def test_a_new_name_makes_the_page_stale_until_it_is_written_again(tmp_path):
    for folder in ("langgraph_client", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "docs").mkdir()

    def run(*options):
        return subprocess.run([sys.executable, tmp_path / "scripts/generate-reference", *options]).returncode

    assert (run(), run("--check")) == (0, 0)
    with (tmp_path / "langgraph_client/errors.py").open("a", encoding="utf-8") as module:
        module.write('\n\ndef added(a: int, *, b: int = 1) -> str:\n    """First\n    paragraph.\n\n    Second."""\n')
    assert (run("--check"), run()) == (1, 0)
    assert "- `added(a, *, b=1) -> str`: First paragraph.\n" in (tmp_path / "docs/reference.md").read_text("utf-8")
