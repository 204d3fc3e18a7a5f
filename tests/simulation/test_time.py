"""Backoff, rates, delays and cron, on a fake clock."""

import itertools

import pytest

from teaqueue.core.values import parse_time
from tests.simulation.rig import DONE, QUEUE, START, Rig


def gaps(rig):
    return [later - earlier for (earlier, _), (later, _) in itertools.pairwise(rig.starts)]


def skip_to_the_next_start(rig, client):
    while not client.running:
        rig.turn(max(0.001, (rig.engine.follower.board.wake(rig.now) or 0) - rig.now))


def test_backoff_doubles_with_jitter_up_to_an_hour_and_survives_crashes():
    rig = Rig(b"a\n", retries=14).start()
    client = rig.client()
    for attempt in range(1, 16):
        skip_to_the_next_start(rig, client)
        assert client.details[b"a"].get("attempt", 1) == attempt
        client.finish("failed")
        if attempt < 15:
            rig.restart()
    for number, gap in enumerate(gaps(rig)):
        assert min(2**number, 3600) <= gap + 0.01 <= min(1.25 * 2**number, 3600) + 0.02
    assert any(gap > 1.05 * 2**number for number, gap in enumerate(gaps(rig)))
    assert rig.ask("status").fields["failed"] == 1


def test_a_lines_own_retries_win_and_retry_skips_the_wait():
    rig = Rig(b"a #tq: retries=0\nb\n", retries=1, backoff=60).start()
    client = rig.client(2)
    client.finish("failed")
    assert [rig.ask("status").fields[state] for state in ("failed", "delayed")] == [1, 1]
    rig.ask("retry", b"b")
    rig.turn()
    assert rig.started() == [b"a", b"b", b"b"]


@pytest.mark.parametrize("rate", [0.1, 20])
def test_starts_are_evenly_spaced_and_idle_time_saves_none_up(rate):
    rig = Rig(rate=rate).start()
    for _ in range(3):
        rig.client(10)
    rig.wait(5)
    rig.append(*(b"%d" % number for number in range(21)))
    rig.wait(20.5 / rate)
    assert gaps(rig) == pytest.approx([1 / rate] * 20, abs=0.001)


def test_a_line_starts_at_its_time_and_then_by_priority():
    rig = Rig(b"low #tq: priority=1\nlater #tq: at=2027-01-15T08:00:10Z priority=9\nfirst\nsecond\n").start()
    client = rig.client()
    rig.wait(9.9)
    client.finish()
    rig.wait(0.2)
    rig.drain(client)
    assert rig.started() == [b"first", b"second", b"later", b"low"]


def firings(schedule, since, count):
    rig = Rig(b"x #tq: cron='%s'\n" % schedule.encode(), now=parse_time(since)).start()
    client = rig.client()
    for _ in range(count):
        skip_to_the_next_start(rig, client)
        client.finish()
    rig.turn(0.1)
    ids = [line.partition(b"id=")[2].decode() for line in rig.lines(DONE)]
    assert [parse_time(name) for name in ids] == pytest.approx([at for at, _ in rig.starts], abs=0.01)
    return [name[5:16] + name[19:] for name in ids]


def test_cron_across_daylight_saving_changes(time_zone):
    time_zone("Europe/Berlin")
    assert firings("0 9 * * *", "2027-03-27", 2) == ["03-27T09:00+01:00", "03-28T09:00+02:00"]
    assert firings("30 2 * * *", "2027-03-27 12:00", 2) == ["03-28T03:00+02:00", "03-29T02:30+02:00"]
    assert firings("30 2 * * *", "2027-10-30 12:00", 2) == ["10-31T02:30+02:00", "11-01T02:30+01:00"]
    assert firings("30 2 * * *", "2027-10-31T02:10+01:00", 1) == ["11-01T02:30+01:00"]
    assert firings("0 * * * *", "2027-10-31 01:30", 3) == [
        "10-31T02:00+02:00",
        "10-31T02:00+01:00",
        "10-31T03:00+01:00",
    ]


def test_firings_are_skipped_while_one_is_unfinished_and_missed_ones_become_one():
    rig = Rig(b"x #tq: cron='* * * * *'\n", lost_after=1e6).start()
    client = rig.client(5)
    rig.wait(200)
    assert len(rig.starts) == 1
    rig.restart()
    client.finish()
    rig.wait(30)
    assert len(rig.starts) == 1
    rig.stop()
    rig.now = START + 86400.5
    rig.restart()
    client.finish()
    rig.wait(58)
    assert len(rig.starts) == len(rig.lines(DONE)) == 2 and rig.lines(QUEUE) == [b"x #tq: cron='* * * * *'"]


def test_a_firing_that_ends_while_the_file_is_being_refilled_is_not_repeated():
    crons = b"x #tq: cron=@yearly\na x #tq: cron=@yearly\nx #tq: cron='* * * * *'\n"
    rig = Rig(b"held #tq: hold\n" + crons, lost_after=1e6).start()
    client = rig.client(5)
    rig.wait(61)
    file, content = rig.disk.files[QUEUE], rig.disk.content(QUEUE)
    file.writers.append(False)
    rig.disk.user_writes(file, content.removesuffix(crons))
    rig.wait(0.3)
    client.finish()
    rig.disk.user_writes(file, content)
    file.writers.clear()
    rig.wait(30)
    assert len(rig.starts) == 1
    rig.wait(30)
    assert len(rig.starts) == 2


def test_a_failed_firing_is_retried_and_does_not_stop_the_schedule():
    rig = Rig(b"x #tq: cron='* * * * *' retries=1\n").start()
    client = rig.client()
    for _ in range(3):
        skip_to_the_next_start(rig, client)
        client.finish("failed")
        rig.restart()
    first, retried, second = rig.started()
    assert first == retried != second


def test_the_backlog_is_called_growing_only_when_it_is():
    rig = Rig(b"a\nb\n").start()
    rig.client()
    rig.wait(70)
    assert rig.ask("status").fields["advice"] == []
    for number in range(7):
        rig.append(b"%d" % number)
        rig.wait(10.5)
    assert "backlog is growing" in rig.ask("status").fields["advice"][0]
