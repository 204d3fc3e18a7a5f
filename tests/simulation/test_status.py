"""What a status says of the pace, of failures and of a run that is over."""

from tests.simulation.rig import Rig


def numbered(count, start=0):
    return [b"line %d" % number for number in range(start, start + count)]


def work(rig, client, rounds, seconds, outcome="done"):
    for _ in range(rounds):
        rig.turn(seconds)
        client.finish(outcome)


def test_after_idle_minutes_the_time_left_is_right_at_once():
    rig = Rig(b"\n".join(numbered(40)) + b"\n", lost_after=3600).start()
    client = rig.client(4)
    work(rig, client, 10, 0.25)
    rig.turn(360)
    assert rig.ask("status").fields["rate"] == 0
    rig.ask("add", *numbered(1500, 40))
    rig.turn()
    work(rig, client, 2, 0.25)
    status = rig.ask("status").fields
    assert 15 < status["rate"] < 17 and 88 < status["seconds_left"] < 100


def test_a_run_keeps_its_chart_until_the_next_has_finished_a_line():
    rig = Rig(b"a\nb\n").start()
    client = rig.client()
    work(rig, client, 1, 0.5), work(rig, client, 1, 0.5, "failed")
    rig.stop()
    status = rig.ask("status").fields
    assert sum(status["chart"]) == 2 and [each["line"] for each in status["recent_failures"]] == ["b"]
    assert status["last_run"]["ended"] - status["last_run"]["began"] == 1
    rig.start()
    work(rig, rig.client(), 1, 0.5)
    rig.turn(0.1)
    rig.kill()
    assert rig.ask("status").fields["last_run"] is None


def test_only_new_failures_mean_that_most_lines_are_failing():
    def is_advised():
        return any("Most lines" in advice for advice in rig.ask("status").fields["advice"])

    rig = Rig(b"\n".join(numbered(9)) + b"\n").start()
    client = rig.client()
    work(rig, client, 2, 0.1, "failed")
    assert is_advised()
    work(rig, client, 4, 0.1)
    client.disconnect("goodbye")
    rig.kill(), rig.start()
    client = rig.client()
    work(rig, client, 2, 0.1, "failed")
    assert not is_advised()
    work(rig, client, 1, 0.1, "failed")
    assert is_advised()
