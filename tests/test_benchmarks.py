import subprocess
import sys

import pytest

from benchmarks.tables import ALL


@pytest.mark.real_server
@pytest.mark.timeout(600)
def test_the_benchmarks_run_and_every_token_arrives(pytestconfig):
    """They check their own token counts, and fail if one is off. No figure is judged here."""
    command = [sys.executable, "-m", "benchmarks", "--quick"]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-3000:]
    assert [table.__name__ for table in ALL if f"## {table.__name__}," not in result.stdout] == []
