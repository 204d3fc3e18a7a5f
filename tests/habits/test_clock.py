"""A clock that is a year ahead, and is then corrected."""

import pytest


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("line", ['tick #tq: cron="* * * * * *"', "bad #tq: retries=99"])
def test_cron_lines_and_retries_go_on(here, line, is_restarted):
    (ahead := here / "ahead").touch()
    here.fill(line)
    server = here.server("--backoff", "0.3", env={"TEST_CLOCK_IS_AHEAD_WHILE": str(ahead)})
    here.client()
    here.reaches("started", 1)
    here.teaqueue("pause")
    here.counts(running=0)
    if is_restarted:
        server.interrupt()
    ahead.unlink()
    if is_restarted:
        here.server("--backoff", "0.3")
    before = len(here.lines("started"))
    here.teaqueue("resume")
    assert len(here.reaches("started", before + 2)) >= before + 2
