"""Verbs that meet retries, cron, lost clients and --unique."""

import pytest

from tests.simulation.rig import DONE, QUEUE, Rig

CRON = b"x #tq: cron='* * * * *' retries=3"


def test_a_firing_that_waits_to_retry_can_be_retried_and_replaced():
    for verb, line in (("retry", b"x"), ("add", CRON)):
        rig = Rig(CRON + b"\n", backoff=1000).start()
        client = rig.client()
        rig.wait(61)
        client.finish("failed")
        assert rig.ask(verb, line).kind == "ok"
        rig.turn()
        assert client.details[rig.started()[1]]["attempt"] == 2


def test_a_cron_line_that_is_due_is_not_taken_for_a_copy_of_its_text():
    rig = Rig(b"x\n" + CRON + b" priority=9\n").start()
    client = rig.client()
    client.disconnect("silent")
    rig.wait(61)
    client.connect()
    rig.drain(client)
    assert [line[:10] for line in rig.lines(DONE)] == [b"x", b"x #tq: id="]


def test_under_unique_redo_is_one_more_run_each_time_and_an_id_still_names_its_line():
    rig = Rig(b"a\nb #tq: id=j\n", unique=True).start()
    client = rig.client()
    for _ in range(3):
        rig.drain(client)
        rig.ask("redo", b"a")
        rig.turn()
    rig.drain(client)
    rig.ask("pause")
    for line in (
        b"other #tq: id=j",
        b"b #tq: id=j",
        b"b #tq: id=j",
        b"a #tq: cron=@daily",
        b"a #tq: cron=@daily",
    ):
        rig.ask("add", line)
    status = rig.ask("status").fields
    assert (status["done"], status["waiting"], status["delayed"]) == (5, 1, 1)
    assert rig.ask("cancel", ids=["j"]).fields["count"] == 1


def test_a_late_success_counts_after_an_add_but_a_cancelled_line_is_stopped():
    rig = Rig(b"a\nb\n").start()
    client = rig.client(2)
    client.disconnect("silent")
    rig.ask("add", b"a")
    rig.ask("cancel", b"b")
    client.finish(only=b"a")
    client.connect()
    rig.turn()
    rig.drain(client)
    assert rig.lines(DONE) == [b"a", b"a"] and rig.successes == {b"a": 2, b"b": 0}


def test_holding_a_line_that_waits_to_retry_lets_the_queue_drain():
    rig = Rig(b"a\n", retries=1, backoff=1000).start()
    rig.client().finish("failed")
    rig.save(b"a #tq: hold")
    rig.turn(0.1)
    assert rig.engine.is_drained


def test_verbs_without_a_server_keep_the_journal_short():
    rig = Rig()
    for number in range(300):
        rig.ask("add", b"%d" % number)
    assert len(rig.lines("/work/.teaqueue/queue.txt/journal")) < 120 and len(rig.lines(QUEUE)) == 300


@pytest.mark.parametrize("ending", ["stop", "halt"])
def test_a_server_that_stops_on_the_last_result_knows_that_the_queue_is_drained(ending):
    rig = Rig(b"a\n", halt_after=1).start()
    client = rig.client()
    if ending == "stop":
        rig.ask("stop")
    rig.engine.commit()  # So that the next one is not due yet.
    client.finish("done" if ending == "stop" else "failed")
    assert rig.engine.is_finished and rig.engine.is_drained


def test_an_id_replaces_its_line_whether_it_is_searched_for_or_looked_up():
    rig = Rig(b"12 #tq: id=1\nquoted #tq: id='2'\n").start()
    for line_id, others in ((b"1", 0), (b"2", 50)):
        for number in range(others):
            assert rig.ask("add", b"x #tq: id=new%d" % number).fields["added"] == 1
        assert rig.ask("add", b"y #tq: id=" + line_id).fields["replaced"] == 1
    assert rig.lines(QUEUE)[:3] == [b"y #tq: id=1", b"y #tq: id=2", b"x #tq: id=new0"]
