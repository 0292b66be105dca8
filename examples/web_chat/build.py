"""Bundles the page, so that it loads nothing from anywhere but its own backend."""

import fcntl
import os
import shutil
import subprocess
import zlib
from pathlib import Path

PAGE = Path(__file__).with_name("page")
NPM_INSTALL = "npm install --loglevel=error --ignore-scripts --no-audit --no-fund --no-package-lock"


def node_modules(package_json: Path) -> Path:
    """The packages that it names. They are installed on first use, into the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "langgraph-client")
    home = cache / f"npm-{zlib.crc32(package_json.read_bytes())}"
    home.mkdir(parents=True, exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "installed").exists():
            shutil.copyfile(package_json, home / "package.json")
            subprocess.run(NPM_INSTALL.split(), cwd=home, check=True, stdout=subprocess.DEVNULL)
            (home / "installed").touch()
    return home / "node_modules"


def build(site: Path) -> None:
    modules = node_modules(PAGE / "package.json")
    options = ["--bundle", "--minify", "--format=esm", "--jsx=automatic", "--log-level=warning", f"--outdir={site}"]
    environment = os.environ | {"NODE_PATH": str(modules)}
    subprocess.run([modules / ".bin/esbuild", PAGE / "chat.jsx", *options], env=environment, check=True)
    shutil.copyfile(PAGE / "index.html", site / "index.html")
