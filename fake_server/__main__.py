"""Runs the fake server until Ctrl-C."""

import argparse
import threading
from contextlib import suppress

from . import fake_server

parser = argparse.ArgumentParser(prog="python -m fake_server", description=__doc__)
parser.add_argument("--port", type=int, default=0, help="default: a free one")
port = parser.parse_args().port
try:
    with suppress(KeyboardInterrupt), fake_server(port=port) as url:
        print(url, flush=True)
        threading.Event().wait()
except (OSError, OverflowError) as error:
    parser.exit(1, f"cannot listen on port {port}: {error}\n")
