"""The dashboard's routes."""

import concurrent.futures
from collections.abc import Callable, Sequence
from typing import TypeVar

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from teaqueue.api.naming import command_for
from teaqueue.api.watching import Sight, in_background, look_at_all, sentence
from teaqueue.core.text import printable
from teaqueue.dashboard import metrics
from teaqueue.dashboard.actions import VERBS, Action, Outcome
from teaqueue.dashboard.addresses import LineName, Shown, fields_in
from teaqueue.dashboard.guard import Guard
from teaqueue.dashboard.listing import Wanted, listing
from teaqueue.dashboard.one_line import Past, glimpses, past
from teaqueue.dashboard.rendering import page, timed
from teaqueue.errors import Refused, TeaqueueError, Unreachable

Value = TypeVar("Value")

_FORM_BYTES = 8 * 1024 * 1024
_GLANCE_SECONDS = 0.3  # How long the overview waits for any one queue.
_ANSWER_SECONDS = 10.0


def _in_time(call: Callable[[], Value], otherwise: str) -> Value:
    answer = in_background(call)
    if not concurrent.futures.wait([answer], _ANSWER_SECONDS).done:
        raise Unreachable(otherwise)
    return answer.result()


def _read(sight: Sight, call: Callable[[], Value]) -> tuple[Value | None, str]:
    """What a page can show of a queue, or else why not."""
    if sight.status is None:
        return None, sight.problem
    try:
        return _in_time(call, "the queue did not answer in time."), ""
    except TeaqueueError as error:
        return None, sentence(error)


def _wants_all(request: Request, sight: Sight) -> bool:
    """A page asks for the cheap parts more often. It must learn at once that the others are out of date."""
    return request.headers.get("x-part") != "status" or sight.status is None


class _Pages:
    def __init__(self, queues: Sequence[Shown]) -> None:
        self._queues = {queue.slug: queue for queue in queues}

    def _chosen(self, request: Request) -> tuple[Shown, dict[str, str]]:
        fields = fields_in(request.scope["query_string"])
        if (queue := self._queues.get(request.path_params["slug"])) is None:
            raise HTTPException(404, "This dashboard has no queue of that name.")
        if (request.headers.get("x-queue") or fields.get("queue", queue.identity)) != queue.identity:
            raise HTTPException(409, "This name now belongs to a queue in another folder. Reload the page.")
        if "x-part" not in request.headers:  # Somebody has opened the page, and expects it as of now.
            queue.watched.changed()
        return queue, fields

    def _sights(self, *seconds: float) -> list[tuple[Shown, Sight]]:
        queues = list(self._queues.values())
        return list(zip(queues, look_at_all([queue.watched for queue in queues], *seconds), strict=True))

    def overview(self, request: Request) -> Response:
        return page("overview.html", queue=None, sights=self._sights(_GLANCE_SECONDS))

    def queue(self, request: Request) -> Response:
        queue, fields = self._chosen(request)
        sight = queue.watched.look()
        wanted, status = Wanted.read(fields, sight.status), sight.status
        lines, problem = None, ""
        if _wants_all(request, sight):
            lines, problem = _read(sight, lambda: status and listing(queue.caller, wanted, status))
        return page("queue.html", queue=queue, sight=sight, wanted=wanted, listing=lines, problem=problem)

    def line(self, request: Request) -> Response:
        queue, fields = self._chosen(request)
        name, sight = LineName.read(fields), queue.watched.look()
        known: Past | None = None
        runs, problem = _read(sight, lambda: glimpses(queue.caller, name, sight.status))
        if _wants_all(request, sight) and not problem:
            known, problem = _read(sight, lambda: past(queue.caller, name))
        return page("line.html", queue=queue, sight=sight, name=name, runs=runs, past=known, problem=problem)

    async def act(self, request: Request) -> Response:
        (queue, fields), verb, body = self._chosen(request), request.path_params["verb"], bytearray()
        if verb not in VERBS:
            raise HTTPException(404)
        async for piece in request.stream():
            body += piece
            if len(body) > _FORM_BYTES:
                add = command_for(queue.caller.target, "add", anywhere=True)
                raise HTTPException(413, printable(f"That is over 8 MiB. Pipe so many lines into: {add}"))
        action = Action(queue, verb, fields_in(bytes(body)) | fields)
        outcome, code = await run_in_threadpool(_outcome_of, queue, action)
        if "text/html" in request.headers.get("accept", ""):
            return page("outcome.html", code, queue=queue, outcome=outcome)
        return PlainTextResponse(printable(outcome.text), code)

    def health(self, request: Request) -> Response:
        is_up = all(sight.status and sight.status.server for _, sight in self._sights())
        return PlainTextResponse("up\n" if is_up else "down\n", 200 if is_up else 503)

    def metrics(self, request: Request) -> Response:
        statuses = {queue.name: sight.status for queue, sight in self._sights()}
        return Response(metrics.render(statuses), media_type=CONTENT_TYPE_LATEST)


def _outcome_of(queue: Shown, action: Action) -> tuple[Outcome, int]:
    # A request that a suspended server has in its socket would be carried out whenever that wakes up.
    if (sight := queue.watched.look(_ANSWER_SECONDS / 2)).is_out_of_reach:
        return Outcome(f"Nothing was done. {sight.problem}", False), 503
    try:
        outcome = _in_time(
            action.perform, "no answer has come, so this may yet be done. It is safe to press again."
        )
    except TeaqueueError as error:
        return Outcome(sentence(error), False), 400 if isinstance(error, Refused) else 503
    return outcome, 200 if outcome.is_done else 409


def _refusal(request: Request, error: Exception) -> Response:
    return PlainTextResponse(printable(sentence(error)), 400 if isinstance(error, Refused) else 503)


def make_app(queues: Sequence[Shown], guard: Guard) -> Starlette:
    pages = _Pages(queues)
    routes = [
        Route("/", pages.overview),
        Route("/queues/{slug}", pages.queue),
        Route("/queues/{slug}/line", pages.line),
        Route("/queues/{slug}/{verb}", pages.act, methods=["POST"]),
        Route("/healthz", pages.health),
        Route("/metrics", pages.metrics),
        Mount("/static", StaticFiles(packages=[("teaqueue.dashboard", "static")])),
    ]
    middleware = [Middleware(BaseHTTPMiddleware, dispatch=each) for each in (timed, guard)]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={TeaqueueError: _refusal})
