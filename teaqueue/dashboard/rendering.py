"""Templates, in which everything is escaped, and the filters that they use."""

import time
from collections.abc import Awaitable, Callable
from datetime import datetime

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from teaqueue.api import wording
from teaqueue.api.composing import new_request_id
from teaqueue.core.lines import split_options
from teaqueue.core.search import key_digest
from teaqueue.core.text import encode, printable
from teaqueue.core.values import STATES, explain_exit, format_duration, plural
from teaqueue.dashboard.addresses import LineName, query
from teaqueue.dashboard.listing import PAGE_LINES
from teaqueue.dashboard.one_line import why_it_waits
from teaqueue.dashboard.screen import as_on_a_terminal

_OUTPUT_SHOWN = 64 * 1024  # Characters, of each stream.


def _text(value: object, most: int = 500) -> str:
    return printable(value if isinstance(value, bytes) else str(value), most)


def _local(moment: str | float) -> str:
    try:
        known = datetime.fromisoformat(moment) if isinstance(moment, str) else datetime.fromtimestamp(moment)
    except ValueError:  # A damaged row of the history.
        return _text(moment)
    return known.astimezone().strftime("%Y-%m-%d %H:%M:%S")


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("teaqueue.dashboard"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
)
_templates.globals |= {
    "query": query,
    "explain_exit": explain_exit,
    "split_options": split_options,
    "explain_failure": wording.explain_failure,
    "lines_with": wording.lines_with,
    "client_facts": wording.client_facts,
    "limit_facts": wording.limit_facts,
    "why_it_waits": why_it_waits,
    "OUTPUT_SHOWN": _OUTPUT_SHOWN,
    "STATES": STATES,
    "PAGE_LINES": PAGE_LINES,
}
_templates.filters |= {
    "text": _text,
    "screen": as_on_a_terminal,
    "number": "{:,}".format,
    "plural": plural,
    "duration": format_duration,
    "local": _local,
    "name": LineName.of,
    "digest": lambda value: key_digest(value if isinstance(value, bytes) else encode(value)),
}


def page(template: str, code: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values, once=new_request_id()), code)


async def timed(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Tells the page what its request cost, apart from the link, and that no proxy has answered for us."""
    started = time.monotonic()
    response = await proceed(request)
    response.headers["Server-Timing"] = f"total;dur={(time.monotonic() - started) * 1000:.0f}"
    return response
