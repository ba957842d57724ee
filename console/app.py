"""The routes: empty pages, their assets, the event stream, and one POST per action."""

import asyncio
import mimetypes
from collections.abc import Callable
from typing import Any

import anyio
import anyio.to_thread
import jinja2
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ..protocol import DaemonUnavailableError, RefusedError
from ..spectra import MargentError, Record, explain
from .access import Access, Guard, refusal
from .api import Api
from .feed import Feed
from .wording import LIMITS

PAGES = {"/": "technician.html", "/surgeon": "surgeon.html", "/report": "viewer.html"}
MAX_PAGES = 4
"""A browser opens six connections to one address, and each page keeps one for its events."""
_THREADS_PER_ACTION = 16

# Some Windows registries call scripts plain text, and browsers then refuse to run them.
mimetypes.add_type("text/javascript", ".js")


def create_app(api: Api, feed: Feed, access: Access, port: int) -> ASGIApp:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("margent.console"), autoescape=True)

    def page(path: str, template: str) -> Route:
        html = templates.get_template(template).render(limits=LIMITS)

        async def respond(request: Request) -> Response:
            return HTMLResponse(html)

        return Route(path, respond)

    async def events(request: Request) -> Response:
        browser = request.headers["authorization"]
        if feed.pages_of(browser) >= MAX_PAGES:
            return refusal(429, "crowded", "Too many console pages are open. Close one.")
        return StreamingResponse(feed.lines(browser), media_type="application/x-ndjson")

    routes = [
        *(page(path, template) for path, template in PAGES.items()),
        *(_action(name, *action) for name, action in api.actions.items()),
        Route("/api/events", events),
        Mount("/static", StaticFiles(packages=[("margent.console", "static")])),
    ]
    return Guard(Starlette(routes=routes), access, port, frozenset(PAGES))


def _action(name: str, body_type: type[Record], act: Callable[[Any], Any]) -> Route:
    # Threads are rationed by action, so a stop never waits for one that others are using.
    threads = anyio.CapacityLimiter(_THREADS_PER_ACTION)

    def answer(body: bytes) -> Response:
        try:
            result = act(body_type.model_validate_json(body))
        except ValidationError as error:
            return refusal(400, "invalid", f"{explain(error)}.")
        except RefusedError as error:
            return refusal(409, error.code, str(error))
        except DaemonUnavailableError as error:
            return refusal(503, "unavailable", str(error))
        except (MargentError, OSError) as error:
            return refusal(400, "invalid", str(error))
        if isinstance(result, Response):
            return result
        return Response(to_json(result, inf_nan_mode="null"), media_type="application/json")

    async def respond(request: Request) -> Response:
        try:
            return await anyio.to_thread.run_sync(
                answer, await request.body(), abandon_on_cancel=True, limiter=threads
            )
        except (asyncio.CancelledError, ClientDisconnect):
            return refusal(503, "unavailable", "The console or the page was closed.")

    return Route(f"/api/{name}", respond, methods=["POST"])
