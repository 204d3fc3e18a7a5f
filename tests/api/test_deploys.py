"""Processes come and go, and the queue's settings and failures stay."""

import asyncio
import json
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from datetime import datetime
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest

from teaqueue import AsyncQueue, Queue, Refused
from tests.support.folder import PATIENCE, ROOT, free_port, is_alive, wait_for
from tests.support.web import site


def settings(queue, *names):
    return tuple(map(wait_for(lambda: queue.status().settings).get, names))


def test_a_process_that_takes_over_keeps_the_settings_in_force(queue, caplog):
    first = queue.start(len, rate="5/s", retries=3)
    with Queue().start(len, retries=3), Queue().start(len):
        assert not caplog.records
        with Queue().start(len, retries=4, no_retry_on="3,4", per="{host}", at_once=2):
            assert "retries from 3 to 4" in caplog.text
        first.stop()
        assert queue.add("a").wait(PATIENCE) == "done" and settings(queue, "rate", "retries") == (5, 4)


def test_a_start_after_all_have_ended_has_only_the_settings_that_it_names(queue):
    queue.start(len, rate="5/s", retries=3).stop()
    with queue.start(len, retries=1):
        assert settings(queue, "rate", "retries") == (None, 1)


def test_a_setting_that_cannot_change_in_a_running_server_is_refused(queue, here):
    here.fill("a")
    here.server("--retries", "1")
    with pytest.raises(Refused, match="trim"):
        queue.work(len, trim=True, retries=2)
    assert settings(queue, "retries") == (1,) and here.lines("done.txt") == []


def test_settings_reach_a_server_on_another_host_that_starts_later(queue, here):
    here.fill()
    with Queue(host=f"localhost:{(port := free_port())}").start(len, retries=3):
        here.server("--port", port)
        wait_for(lambda: settings(queue, "retries") == (3,))


def test_on_an_endless_queue_a_failed_line_stays_failed_until_retry(queue):
    calls, item = [], queue.add("bad")
    for _ in range(2):
        with queue.start(lambda line: calls.append(line) or 1 / len(line.strip("bad"))):
            assert queue.add("good").wait() == "done" and item.wait() == "failed"
    assert calls == ["bad", "good", "good"] and queue.retry(item) == 1 and item.state == "waiting"


def test_closing_on_delivers_the_calls_that_it_is_behind_with(queue):
    seen, has_ended = [], threading.Event()
    queue.add_many(map(str, range(2000)))
    with queue.on("done", lambda event: has_ended.wait(PATIENCE) and seen.append(event["line"])):
        queue.work(len, exit_when_done=True)
        has_ended.set()
    assert seen == list(map(str, range(2000)))


def test_closing_on_beside_a_server_that_goes_on_delivers_what_has_happened(queue):
    seen = []
    with queue.start(len):
        with queue.on("done", lambda event: time.sleep(0.0002) or seen.append(event["line"])):
            queue.add_many(map(str, range(2000)))
            queue.wait()
        assert len(seen) == 2000


def test_a_callback_may_close_its_own_subscription(queue):
    seen = []
    with queue.start(len):
        subscription = queue.on("done", lambda event: (subscription.close(), seen.append(event["line"])))
        queue.add_many(["a", "b"])
        queue.wait()
        wait_for(lambda: seen)
    assert seen == ["a"]


def test_the_application_under_gunicorn_through_a_rolling_deploy(queue, here):
    for name in ("webhooks_app.py", "webhooks_gunicorn.py"):
        shutil.copy(ROOT / "worker_examples" / name, here.path)
    address, may_reply = f"127.0.0.1:{free_port()}", threading.Event()

    def respond(path, times):
        if path.startswith("/slow"):
            may_reply.wait(PATIENCE)
        return {"/gone": 410, "/flaky": 503 if times == 1 else 200}.get(path, 200), ""

    def call(path, body=None):
        request = Request(f"http://{address}{path}", body and json.dumps(body).encode())
        request.add_header("Content-Type", "application/json")
        with urlopen(request, timeout=PATIENCE) as reply:
            return json.load(reply)

    words = ["-b", address, "-c", "webhooks_gunicorn.py", "webhooks_app:app"]
    gunicorn = here.start(sys.executable, "-B", "-m", "gunicorn", *words).says("Listening")
    hooks = Queue("hooks.txt")
    wait_for(lambda: len(hooks.status().clients) == 2)
    old = [process.pid for process in psutil.Process(gunicorn.pid).children()]
    with site(respond) as (url, seen):
        paths = ["/gone", "/flaky", "/slow1", "/slow2", *(f"/{number}" for number in range(120))]
        ids = {path: call("/hooks", {"url": url + path, "text": "hi"})["id"] for path in paths[:90]}
        try:
            wait_for(lambda: call(f"/hooks/{ids['/slow2']}")["progress"] == "waiting for the reply")
            source = here / "webhooks_app.py"
            source.write_text(source.read_text().replace("RETRIES = 5", "RETRIES = 2"))
            gunicorn.send_signal(signal.SIGHUP)
            gunicorn.says("retries from 5 to 2").says("Worker exiting")
            ids |= {path: call("/hooks", {"url": url + path, "text": "hi"})["id"] for path in paths[90:]}
        finally:
            may_reply.set()
        wait_for(lambda: not any(map(is_alive, old)))
        assert hooks.wait(PATIENCE) == 1 and settings(hooks, "retries", "rate") == (2, 20)
    assert seen == Counter([*paths, "/flaky"])
    attempts = list(hooks.history())
    assert Counter(attempt.outcome for attempt in attempts) == {"done": len(paths) - 1, "failed": 2}
    starts = sorted(datetime.fromisoformat(attempt.start).timestamp() for attempt in attempts)
    # Up to a line for each slot may have been handed out earlier than it started.
    assert all(later - earlier > (40 - 17) / 20 for earlier, later in zip(starts, starts[40:], strict=False))
    assert starts[-1] - starts[0] > (len(starts) - 10) / 20
    gone, flaky = (call(f"/hooks/{ids[path]}") for path in ("/gone", "/flaky"))
    assert (gone["state"], gone["attempts"]) == ("failed", 1) and gone["error"].endswith("HTTP 410")
    assert (flaky["state"], flaky["attempts"], flaky["result"]) == ("done", 2, {"status": 200})
    assert flaky["meta"] == {"from": "127.0.0.1"} and flaky["added"] < flaky["ended"]
    with pytest.raises(HTTPError, match="404"):
        call("/hooks/absent")
    gunicorn.terminate()
    assert gunicorn.wait(PATIENCE) == 0


@pytest.mark.parametrize("is_async", [False, True])
def test_closing_an_async_subscription_delivers_its_calls_too(queue, is_async):
    async def main():
        later, seen = AsyncQueue(), []

        async def note(event):
            await asyncio.sleep(0)
            seen.append(event)

        await later.add_many(map(str, range(3000)))
        if is_async:
            async with await later.on("done", note):
                queue.work(len, exit_when_done=True)  # It blocks the loop, so all calls are still to come.
        else:
            with await later.on("done", seen.append):
                queue.work(len, exit_when_done=True)
        assert [event["line"] for event in seen] == list(map(str, range(3000)))

    asyncio.run(main())
