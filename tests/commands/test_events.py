"""teaqueue events."""

import json
import subprocess


def test_events(here):
    here.fill("a #tq: id=1", "bad #tq: retries=1")
    server = here.server("--backoff", "0", "--exit-when-done")
    events = here.start("teaqueue", "events").says("Listening")
    here.client()
    server.ends(1)
    seen = [json.loads(row) for row in events.ends().out.splitlines()]
    assert [
        (event["event"], event.get("line"), event.get("will_retry"))
        for event in seen
        if event["event"] != "start"
    ] == [
        ("done", "a", None),
        ("fail", "bad", True),
        ("fail", "bad", False),
        ("drained", None, None),
    ]
    assert (seen[0]["event"], seen[0]["id"]) == ("start", "1")
    assert "no server" in here.teaqueue("events", code=2).err


def test_a_reader_of_events_that_stalls_is_dropped_and_stalls_nothing(here):
    here.fill(*(f"{number:01000}" for number in range(30_000)))
    here.server()
    events = here.start("teaqueue", "events", stdout=subprocess.PIPE).says("Listening")
    here.client("--exit-when-done", "--stream", "cat").ends()
    events.stdout.read()
    assert "behind" in events.ends(2).err


def test_events_that_the_server_could_not_wait_to_send_are_not_dropped_silently(here):
    here.fill(*(f"{number:01000}" for number in range(7_500)))  # Twice this is just short of the limit.
    server = here.server("--exit-when-done")
    events = here.start("teaqueue", "events").says("Listening")
    events.freeze()
    here.client("--stream", "cat")
    server.ends()
    assert "may be missing" in events.thaw().ends(2).err
