"""The whole backend. A real one takes its user from a login, where this one hands each browser a random cookie."""

import secrets
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from langgraph_client import LangGraphClient, RetryPolicy
from langgraph_client.ui import ai_sdk_app

A_YEAR = 365 * 24 * 3600


def create_app(client: LangGraphClient, assistant_id: str, site: Path) -> FastAPI:
    app = FastAPI(openapi_url=None)
    client = client.with_options(retry=RetryPolicy(max_attempts=3))  # the page tells of an outage, and keeps trying
    chat = ai_sdk_app(client, assistant_id, user=lambda request: request.cookies.get("visitor"), sdk_version=7)
    chat.add_to(app, "/api/chat")

    @app.get("/")
    def page(request: Request) -> FileResponse:
        response = FileResponse(site / "index.html", headers={"cache-control": "no-store"})
        visitor = request.cookies.get("visitor") or secrets.token_urlsafe()
        response.set_cookie("visitor", visitor, max_age=A_YEAR, httponly=True)
        return response

    app.mount("/", StaticFiles(directory=site))
    return app
