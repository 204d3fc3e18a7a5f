"""Templates, in which everything is escaped, and the filters that they use."""

import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from starlette.responses import HTMLResponse

from teaqueue.api.rows import Line
from teaqueue.core.options import LineOptions, format_options
from teaqueue.core.text import printable
from teaqueue.core.values import STATES, explain_exit, format_duration, plural

_LINKED_CHARACTERS = 4000  # A longer line does not fit into a URL.


def _text(value: object, most: int = 500) -> str:
    return printable(str(value), most)


def _query(**fields: object) -> str:
    return urlencode(
        {name: os.fsencode(str(value)) for name, value in fields.items() if value not in (None, "")}
    )


def _reference(line: Any) -> str:
    """A line as a query string, which keeps bytes that a form would not."""
    text, line_id = (line["line"], line.get("id")) if isinstance(line, Mapping) else (line.line, line.id)
    return _query(line=text, id=line_id) if len(text) <= _LINKED_CHARACTERS else ""


def _options(line: Line) -> str:
    values = {name: (getattr(line, name), option.default) for name, option in LineOptions.declared().items()}
    return format_options({name: value for name, (value, default) in values.items() if value != default})


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("teaqueue.dashboard"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.globals |= {"query": _query, "explain_exit": explain_exit, "STATES": STATES}
_templates.filters |= {
    "text": _text,
    "output": lambda text: "\n".join(
        printable(row.expandtabs().rpartition("\r")[2]) for row in text.replace("\r\n", "\n").split("\n")
    ),
    "number": "{:,}".format,
    "plural": plural,
    "duration": format_duration,
    "local": lambda moment: datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M:%S"),
    "reference": _reference,
    "options": _options,
}


def page(template: str, code: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), code)
