"""Installs the package as a user would, away from the checkout and its development tools."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.manual import PROGRAMS
from tests.support.programs import ROOT, run

pytestmark = pytest.mark.timeout(300)

# Taken before the tests clear them: reaching a package index may need a proxy.
PROXIES = {name: value for name, value in os.environ.items() if name.upper().endswith("_PROXY")}


def uv(*arguments):
    run(Path(sys.executable).with_name("uv"), *arguments, **PROXIES)


def copy_of_the_checkout(directory):
    litter = shutil.ignore_patterns(".git", ".venv*", ".*_cache", ".hypothesis", "__pycache__")
    return shutil.copytree(ROOT, directory / "checkout", ignore=litter)


def wheel(directory):
    uv("build", "--wheel", "--out-dir", directory / "dist")
    return next(directory.glob("dist/*.whl"))


def git_url(directory):
    """Of a repository made for the purpose, so that it has the files as they are now, committed or not."""
    checkout = copy_of_the_checkout(directory)
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
        run("git", *command.split(), cwd=checkout, **settings)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_plain_install_runs_the_examples_in_the_readme(source, tmp_path, fake_url):
    programs = tmp_path / "venv/bin"
    uv("venv", "--python", sys.executable, programs.parent)
    uv("pip", "install", "--python", programs / "python", source(tmp_path))

    assert PROGRAMS[0].place.startswith("README.md")
    asked, output = (
        run(programs / "python", "-I", "-c", each.code, url=fake_url, cwd=tmp_path) for each in PROGRAMS[:2]
    )
    assert asked == "It is sunny in Paris.\n"
    assert output == "I'll send that email once you approve it.\nDone. Sent to ana@example.com.\n"
    assert list(programs.parent.glob("lib/*/site-packages/langgraph_client/py.typed"))

    without_the_extra = subprocess.run([programs / "langgraph-client", "demo"], capture_output=True, text=True)
    assert without_the_extra.returncode == 1
    assert without_the_extra.stderr.endswith("pip install 'langgraph-client[cli]'\n")


def test_the_demo_script_sets_itself_up_and_finishes_without_a_terminal(tmp_path):
    script = copy_of_the_checkout(tmp_path) / "scripts/demo"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    assert "> yes\ntool send_email" in run(script, cwd=tmp_path, PATH=path, **PROXIES)
