"""Relay an agent to a browser: `uvicorn examples.relay:app`, with `fastapi` and `uvicorn` installed.

The server is in LANGGRAPH_API_URL, and the graph in ASSISTANT. The relay keeps no state: each request opens the thread
afresh, and a run goes on when its stream is closed. So a page can be reloaded in the middle of a run, and an approval
can come days later, to another process.

Anyone who knows a thread's id can use it. Before you deploy this, check that the thread is the caller's.
"""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from fastapi import Body, Depends, FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, StreamingResponse

from langgraph_client import AsyncThreadStream, get_client
from langgraph_client.errors import ConflictError, InterruptError, LangGraphError, StreamGapError

ASSISTANT = os.environ.get("ASSISTANT", "approve")


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    async with get_client() as client:  # one for the process
        yield {"client": client}


def unopened_thread(thread_id: UUID, request: Request) -> AsyncThreadStream:
    thread: AsyncThreadStream = request.state.client.threads.stream(thread_id, assistant_id=ASSISTANT)
    return thread


app = FastAPI(lifespan=lifespan)
Thread = Annotated[AsyncThreadStream, Depends(unopened_thread)]
Field = Annotated[str, Body(embed=True)]


@app.get("/")
async def page() -> FileResponse:
    return FileResponse(Path(__file__).with_suffix(".html"))


@app.post("/threads/{thread_id}/messages")
async def send_message(thread: Thread, text: Field) -> dict[str, str]:
    async with thread:
        message = {"role": "user", "content": text}
        run = await thread.run.start(input={"messages": [message]}, multitask_strategy="reject")
        return {"run_id": run.id}


@app.post("/threads/{thread_id}/answers")
async def send_answer(thread: Thread, text: Field, interrupt_id: Field) -> dict[str, str]:
    async with thread:
        run = await thread.run.respond(text, interrupt_id=interrupt_id)
        return {"run_id": run.id}


@app.get("/threads/{thread_id}/events")
async def events(thread: Thread) -> StreamingResponse:
    """The conversation so far, then the current run from its first token, then how that run ended."""

    async def frames() -> AsyncIterator[str]:
        try:
            async with thread:
                if thread.status != "idle":
                    async for item in relay(thread):
                        yield item
        except LangGraphError as error:
            yield frame("problem", str(error))
        yield frame("end", {"status": thread.status, "interrupts": thread.interrupts})

    return StreamingResponse(frames(), media_type="text/event-stream", headers={"cache-control": "no-store"})


async def relay(thread: AsyncThreadStream) -> AsyncIterator[str]:
    try:
        yield history(await anext(aiter(thread.values), {}))
        async for message in thread.all_messages:
            yield frame("message", None)
            async for token in message.text:
                yield frame("token", token)
    except StreamGapError:  # the run's events have expired, but its state is kept
        yield history(await thread.output)


def history(state: dict[str, Any]) -> str:
    spoken = [message for message in state.get("messages", []) if message["type"] in ("human", "ai")]
    return frame("history", [{"role": message["type"], "text": text_of(message["content"])} for message in spoken])


def text_of(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def frame(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"  # JSON has no raw line break, so text cannot end a frame


@app.exception_handler(LangGraphError)
async def explain(request: Request, error: LangGraphError) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, InterruptError | ConflictError) else 502)
