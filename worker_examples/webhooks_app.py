#!/usr/bin/env python3
"""A small application: delivers webhooks with retries, and writes a report on a schedule.

python worker_examples/webhooks_app.py serve '0 9 * * *' &
python worker_examples/webhooks_app.py send http://localhost:8000/hook 'the build is green'
"""

import contextlib
import json
import signal
import sys
from urllib.request import Request, urlopen

import teaqueue

hooks = teaqueue.Queue("hooks.txt")
reports = teaqueue.Queue("reports.txt")


def deliver(hook: dict[str, str]) -> str:
    request = Request(
        hook["url"], json.dumps({"text": hook["text"]}).encode(), {"Content-Type": "application/json"}
    )
    with urlopen(request, timeout=10) as reply:  # An HTTP error raises, which fails this attempt.
        return f"HTTP {reply.status} on attempt {teaqueue.current().attempt}"


def report(job: dict[str, str]) -> None:
    status = hooks.status()
    with open(job["file"], "a") as file:
        print(f"{teaqueue.current().id}: {status.done} delivered, {status.failed} given up", file=file)


def serve(schedule: str) -> None:
    reports.add({"file": "report.log"}, id="report", cron=schedule)  # The id makes a restart replace it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        teaqueue.work({hooks: deliver, reports: report}, json=True, jobs=4, backoff="0.5s")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", schedule]:
            serve(schedule)
        case ["send", url, text]:
            item = hooks.add({"url": url, "text": text}, retries=5)
            print(item.wait(), item.output or item.error)
        case _:
            sys.exit(__doc__)
