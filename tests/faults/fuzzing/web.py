"""The dashboard's queries and forms, and what it makes of a worker's output."""

import asyncio
import re

from teaqueue.core.lines import key_of, split_lines
from teaqueue.core.text import decode
from teaqueue.dashboard.actions import VERBS
from teaqueue.dashboard.addresses import LineName, Shown, fields_in
from teaqueue.dashboard.app import make_app
from teaqueue.dashboard.guard import Guard
from teaqueue.dashboard.screen import as_on_a_terminal
from tests.faults.fuzzing.served import queue_on
from tests.simulation.rig import Rig

PAGES = [("GET", ""), ("GET", "/line"), *(("POST", f"/{verb}") for verb in VERBS)]
HEADERS = [(b"host", b"localhost"), (b"authorization", b"Bearer key"), (b"accept", b"text/html")]
LOOP = asyncio.new_event_loop()


def check(data):
    """Which page, its query, a newline, and its form."""
    html = as_on_a_terminal(decode(data))
    assert not re.search(r"[<>\x00-\x09\x0b-\x1f]", re.sub(r'<span class="[\w ]+">|</span>', "", html))
    for line in filter(bytes.strip, split_lines(data.replace(b"\0", b""))):
        name = LineName.of(key_of(line))
        assert LineName.read(fields_in(name.query.encode())) == name, "a link leads to another line"

    rig = Rig(b"a\nb #tq: id=x\nc\nd #tq: cron=@daily\n").start()
    (client := rig.client()).finish("failed", stderr=b"why")
    client.read = client.inbox.clear  # It falls silent, with a line running.
    shown = Shown(queue_on(rig))
    app = make_app([shown], Guard("key", 1, ["localhost"], False))
    query, _, form = data[1:].partition(b"\n")
    method, page = PAGES[data[0] % len(PAGES) if data else 0]
    status, html = LOOP.run_until_complete(_ask(app, method, shown.address + page, query, form))
    assert status in (200, 303, 400, 409) and b"<x" not in html, status


async def _ask(app, method, path, query, form):
    sent, unsent = [], [{"type": "http.request", "body": form}]

    async def receive():
        return unsent.pop() if unsent else await asyncio.Future()

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "scheme": "http", "method": method, "query_string": query, "headers": HEADERS}
    await app(scope | {"path": path}, receive, send)
    is_html = b"html" in dict(sent[0]["headers"]).get(b"content-type", b"")
    return sent[0]["status"], b"".join(message.get("body", b"") for message in sent if is_html)


SEEDS = [
    b"\0state=failed&search=<x>%FF&offset=50&reason=why",
    b"\1line=b&id=x",
    b"\1line=<x>&digest=0123456789abcdef",
    b"\4\nlines=e%0D%0A<x>+%23tq:+hold&front=1&once=1",
    b"\5\nslots=2&client=host1",
    *(bytes([page]) + b"line=c\naim=2&once=1&reason=why" for page in range(6, len(PAGES))),
    b"\2\x1b[1;38;5;196mred\x1b[0m\r\x1b[2K\x1b[3C\t\x1b]0;title\a\n\x1b[A<x>",
]
WORDS = b"&line= &id= &digest= &aim= &search= &offset= %00 %0A %0D %FF %ED%A0%80 %D9%A1 +%23tq: <x> \x1b[ 38;2;".split()
