"""Let an agent read notes that only this process has: `python examples/client_tools.py`.

The server is in LANGGRAPH_API_URL. Its `client_tools` graph asks for the notes `a`, `b` and `c` at once.
"""

import asyncio
from typing import Any

from langgraph_client import get_client
from langgraph_client.errors import ToolCallError

NOTES = {"a": "Otters hold paws.", "b": "Otters keep a stone.", "c": "My diary."}
SHARED = {"a", "b"}


async def read_local(path: str) -> str:
    return NOTES[path]


def allow_only_shared(call: dict[str, Any]) -> None:
    """The model chooses the arguments, so check them. The agent reads this error, and the tool does not run."""
    if call["args"].get("path") not in SHARED:
        raise PermissionError("That note is private.")


async def main() -> None:
    async with (
        get_client() as client,
        client.threads.stream(assistant_id="client_tools", tools=[read_local], before_tool=allow_only_shared) as thread,
    ):
        run = await thread.run.start(input={"messages": [{"role": "user", "content": "Read my notes."}]})
        async for call in run.tool_calls:
            try:
                print(f"{call.name}({call.input}) -> {(await call.output)['content']}")
            except ToolCallError as error:
                print(error)
        async for message in run.messages:
            if text := await message.text:
                print(text)


if __name__ == "__main__":
    asyncio.run(main())
