import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("typed_program.py")
CHECKERS = {"mypy": ["--strict", "--follow-imports=silent"], "pyright": ["--pythonpath", sys.executable]}


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_users_program_passes_strict_checks(checker):
    command = [sys.executable, "-m", checker, *CHECKERS[checker], PROGRAM]
    result = subprocess.run(command, cwd=PROGRAM.parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
