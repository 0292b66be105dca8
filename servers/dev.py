"""`langgraph dev`, which saves its data only if SERVER_DIRECTORY is set. It runs in the server's own environment.

Saving pickles everything that the server holds, every ten seconds. The command overrides the variable that turns
that off, and drops `disable_persistence` as it validates the config, so the argument has to be forced.
"""

import os

from langgraph_api import cli as server
from langgraph_cli.cli import dev

run_server = server.run_server
forced = {"disable_persistence": "SERVER_DIRECTORY" not in os.environ}
server.run_server = lambda *arguments, **options: run_server(*arguments, **options | forced)
dev()
