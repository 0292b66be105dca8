"""Test code that streams from an agent, with no LangGraph and no model.

`FakeServer` needs the `testing` extra. The rest does not.
"""

from ._commands import Command
from ._demo import demo_assistant
from ._recording import Recorder, RecordingError
from ._script import Script
from ._server import FakeServer

__all__ = ["Command", "FakeServer", "Recorder", "RecordingError", "Script", "demo_assistant"]
