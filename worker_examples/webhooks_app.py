"""A small web application that delivers webhooks in the background. It needs flask and gunicorn.

gunicorn --pythonpath worker_examples -c worker_examples/webhooks_gunicorn.py webhooks_app:app
curl localhost:8000/hooks --json '{"url": "http://localhost:9000/", "text": "the build is green"}'
curl localhost:8000/hooks/ID

To deploy, change the code or the settings below and send gunicorn SIGHUP.
"""

import json
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from flask import Flask, abort, request

import teaqueue

RATE = "20/s"  # For all processes together.
RETRIES = 5

app = Flask(__name__)
hooks = teaqueue.Queue("hooks.txt")


@app.post("/hooks")
def submit() -> tuple[dict[str, Any], int]:
    """Whoever can reach this can have any URL called, so a real application checks the user and the URL first."""
    hook = request.get_json()
    item = hooks.add({"url": hook["url"], "text": hook["text"]}, meta={"from": request.remote_addr})
    return {"id": item.id}, 202


@app.get("/hooks/<hook_id>")
def show(hook_id: str) -> dict[str, Any]:
    now = (hooks.get(hook_id) or abort(404)).snapshot()
    return {
        "state": now.state,
        "attempts": now.attempts,
        "progress": now.progress and now.progress.text,
        "result": now.result,
        "error": now.error.splitlines()[-1] if now.error else None,
        "meta": now.meta,
        **now.times._asdict(),
    }


def deliver(hook: dict[str, str]) -> dict[str, int]:
    teaqueue.current().progress(None, "waiting for the reply")
    headers = {"Content-Type": "application/json", "Idempotency-Key": str(teaqueue.current().id)}
    try:
        with urlopen(
            Request(hook["url"], json.dumps({"text": hook["text"]}).encode(), headers), timeout=20
        ) as reply:
            return {"status": reply.status}
    except HTTPError as error:
        if error.code == 429:
            raise teaqueue.Retry(after=5) from None
        if error.code < 500:
            raise teaqueue.Fail(f"HTTP {error.code}") from None
        raise  # Like a timeout or a refused connection, this uses up a retry.


def start_delivering() -> teaqueue.Work:
    return hooks.start(deliver, json=True, jobs=4, rate=RATE, retries=RETRIES, backoff="0.5s")
