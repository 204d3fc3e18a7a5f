"""The dashboard's pages and actions."""

import os
from collections.abc import Sequence
from urllib.parse import parse_qsl

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from teaqueue.api.naming import command_for
from teaqueue.api.queue import Queue
from teaqueue.api.rows import Line
from teaqueue.core.text import printable
from teaqueue.core.values import STATES, plural
from teaqueue.dashboard import metrics
from teaqueue.dashboard.guard import Guard
from teaqueue.dashboard.rendering import page
from teaqueue.dashboard.statuses import Watched
from teaqueue.errors import Refused, TeaqueueError

PAGE_LINES = 50
_ATTEMPTS_SHOWN = 10
_FORM_BYTES = 8 * 1024 * 1024


def _fields(encoded: bytes) -> dict[str, str]:
    """Starlette's own parser replaces bytes that are not UTF-8, and a line may have them."""
    return dict(parse_qsl(os.fsdecode(encoded), errors="surrogateescape"))


def _line_in(request: Request) -> Line:
    fields = _fields(request.scope["query_string"])
    if "line" not in fields:
        raise Refused("no line was named.")
    return Line(line=fields["line"], state="", id=fields.get("id"))


def _perform(queue: Queue, action: str, request: Request, form: dict[str, str]) -> str:
    """Returns what to tell the user."""
    if action in ("pause", "resume"):
        getattr(queue, action)()
        return "Paused. Running lines will finish." if action == "pause" else "Resumed."
    if action == "add":
        lines = [row.removesuffix("\r") for row in form.get("lines", "").split("\n") if row.strip()]
        return f"Added {plural(queue.add_many(lines, front='front' in form).added)}."
    if action == "retry-all":
        return f"{plural(queue.retry(all=True))} will run again."
    if action == "cancel":
        return f"Cancelled {plural(queue.cancel(_line_in(request), running='running' in form))}."
    if action == "front":
        return f"Moved {plural(queue.front(_line_in(request)))} to the top."
    if action in ("retry", "redo"):
        return f"{plural(getattr(queue, action)(_line_in(request)))} will run again."
    raise HTTPException(404)


class _Pages:
    def __init__(self, queues: Sequence[Queue]) -> None:
        self._queues = [Watched(queue) for queue in queues]

    def _chosen(self, request: Request) -> tuple[int, Watched]:
        if (number := request.path_params["number"]) >= len(self._queues):
            raise HTTPException(404)
        return number, self._queues[number]

    def overview(self, request: Request) -> Response:
        return page(
            "overview.html", queues=[(watched.queue.name, watched.status()) for watched in self._queues]
        )

    def queue(self, request: Request) -> Response:
        (number, watched), wanted = self._chosen(request), request.query_params
        status, search, part = watched.status(), wanted.get("search", ""), request.headers.get("x-part")
        state = wanted["state"] if wanted.get("state") in STATES else "waiting"
        offset = (
            int(wanted["offset"])
            if wanted.get("offset", "").isdecimal() and len(wanted["offset"]) < 15
            else 0
        )
        lines, problem = [], None
        if part != "summary" and not isinstance(status, str):
            try:
                lines = list(watched.queue.list(state, search=search, offset=offset, limit=PAGE_LINES + 1))
            except TeaqueueError as error:
                problem = str(error)
        return page(
            "queue.html",
            number=number,
            name=watched.queue.name,
            status=status,
            state=state,
            search=search,
            offset=offset,
            lines=lines[:PAGE_LINES],
            has_more=len(lines) > PAGE_LINES,
            problem=problem,
            size=PAGE_LINES,
        )

    def line(self, request: Request) -> Response:
        (number, watched), line = self._chosen(request), _line_in(request)
        attempts = list(watched.queue.history(line, output=True, last=_ATTEMPTS_SHOWN))
        return page("line.html", number=number, name=watched.queue.name, line=line, attempts=attempts[::-1])

    async def act(self, request: Request) -> Response:
        (number, watched), body = self._chosen(request), b""
        async for piece in request.stream():
            if len(body := body + piece) > _FORM_BYTES:
                add = command_for(watched.queue.caller.target, "add", anywhere=True)
                return PlainTextResponse(
                    printable(f"That is over 8 MiB. Pipe so many lines into: {add}"), 413
                )
        told = await run_in_threadpool(
            _perform, watched.queue, request.path_params["action"], request, _fields(body)
        )
        watched.changed()
        is_plain_form = "text/html" in request.headers.get("accept", "")
        return RedirectResponse(f"/queues/{number}", 303) if is_plain_form else PlainTextResponse(told)

    def health(self, request: Request) -> Response:
        is_up = all(
            not isinstance(status := watched.status(), str) and status.server for watched in self._queues
        )
        return PlainTextResponse("up\n" if is_up else "down\n", 200 if is_up else 503)

    def metrics(self, request: Request) -> Response:
        return Response(metrics.render(self._queues), media_type=CONTENT_TYPE_LATEST)


def _refusal(request: Request, error: Exception) -> Response:
    return PlainTextResponse(printable(str(error)), 400 if isinstance(error, Refused) else 503)


def make_app(queues: Sequence[Queue], guard: Guard) -> Starlette:
    pages = _Pages(queues)
    routes = [
        Route("/", pages.overview),
        Route("/queues/{number:int}", pages.queue),
        Route("/queues/{number:int}/line", pages.line),
        Route("/queues/{number:int}/{action}", pages.act, methods=["POST"]),
        Route("/healthz", pages.health),
        Route("/metrics", pages.metrics),
        Mount("/static", StaticFiles(packages=[("teaqueue.dashboard", "static")])),
    ]
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=guard)]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={TeaqueueError: _refusal})
