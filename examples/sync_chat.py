"""A chat with no asyncio: `python examples/sync_chat.py [ASSISTANT]`, with the server in LANGGRAPH_API_URL."""

import sys
from contextlib import suppress

from langgraph_client import SyncRun, ThreadStream, get_sync_client


def next_run(thread: ThreadStream) -> SyncRun:
    if thread.interrupts:
        question = thread.interrupts[0]
        return thread.run.respond(input(f"{question['value']!r} > "), interrupt_id=question["interrupt_id"])
    return thread.run.start(input={"messages": [{"role": "user", "content": input("> ")}]})


def main(assistant: str = "approve") -> None:
    with get_sync_client() as client, client.threads.stream(assistant_id=assistant) as thread, suppress(EOFError):
        while True:
            run = next_run(thread)
            try:
                for message in run.all_messages:
                    for token in message.text:
                        print(token, end="", flush=True)
                    print()
            except KeyboardInterrupt:
                run.cancel()
            print(f"[{run.status}]")


if __name__ == "__main__":
    main(*sys.argv[1:])
