"""Stands in for Anthropic's API, with a script for each thing that the manual says to a model."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from servers.field.provider import Reply, anthropic_frames, anthropic_turns, call, objection, paced, say

STORY = " ".join(f"On day {day}, the otter found a better stone." for day in range(1, 200))


def calls(name, **args):
    return Reply([call(name, **args)])


# For each user message, the model's replies in turn.
SCRIPTS = {
    "What is the weather in Paris?": [calls("get_weather", city="Paris"), say("It is sunny in Paris.")],
    "Email the report to Ana": [
        calls("send_email", to="ana@example.com", body="The report is attached."),
        say("I have sent Ana the report."),
    ],
    "Tell me a long story": [say(STORY, delay=0.05)],
    "Make it one sentence": [say("An otter kept finding better stones.")],
    "Ask the researcher about otters": [
        calls("research", question="What do otters eat?"),
        say("The researcher says that they eat shellfish."),
    ],
    "Have the researcher study otters": [
        calls("task", subagent_type="researcher", description="What do otters eat?"),
        say("The researcher says that they eat shellfish."),
    ],
    "What do otters eat?": [calls("search", query="otter diet"), say("Mostly shellfish.")],
    "Forecast for Paris": [say('{"city": "Paris", "sky": "sunny", "celsius": 21}')],
    "Index the handbook": [calls("index_document", title="handbook"), say("The handbook is indexed.")],
}


async def complete(request):
    body = await request.json()
    turns = list(anthropic_turns(body["messages"]))
    if reason := objection(turns):
        return JSONResponse({"type": "error", "error": {"type": "invalid_request_error", "message": reason}}, 400)
    asked = max(index for index, turn in enumerate(turns) if turn.role == "user")
    reply = SCRIPTS[turns[asked].text][sum(turn.role == "assistant" for turn in turns[asked:])]
    frames = anthropic_frames(reply, body["model"], len(turns))
    return StreamingResponse(paced(frames, reply.delay), media_type="text/event-stream")


@contextmanager
def mock_model():
    """Gives the variables that lead Anthropic's client here."""
    app = Starlette(routes=[Route("/v1/messages", complete, methods=["POST"])])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = threading.Thread(target=server.run, args=([listener],))
        serving.start()
        try:
            yield {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
        finally:
            server.should_exit = True
            serving.join()
