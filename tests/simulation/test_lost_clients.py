"""Late results, dying clients and bad hosts."""

import pytest

from tests.simulation.rig import DONE, QUEUE, Rig


def numbered(count):
    return b"".join(b"%d\n" % number for number in range(count))


def test_a_client_has_the_whole_of_lost_after_from_a_restart():
    rig = Rig(b"a\n").start()
    first = rig.client()
    rig.kill()
    rig.now += 1000
    rig.start()
    second = rig.client()
    rig.wait(29)
    assert not second.running
    rig.wait(2)
    assert first.running and second.running


def test_time_that_the_server_slept_does_not_count_against_a_client():
    rig = Rig(b"a\n").start()
    rig.client().disconnect()
    second = rig.client()
    rig.turn(3600)
    rig.wait(5)
    assert not second.running


def test_a_late_success_stops_the_other_run_and_counts_once():
    rig = Rig(b"a\na\n").start()
    slow = rig.client()
    slow.disconnect("silent")
    other = rig.client()
    (rival,) = other.running
    slow.finish()
    (entry,) = slow.unacknowledged
    for _ in range(2):
        slow.unacknowledged = [entry]
        slow.connect()
        rig.turn(0.1)
    assert rival not in other.running and rig.lines(DONE) == [b"a"]
    rig.stop()
    assert rig.lines(QUEUE) == [b"a"]


def test_a_late_success_mends_a_line_that_failed_elsewhere():
    rig = Rig(b"a\n").start()
    slow = rig.client()
    slow.disconnect("silent")
    rig.client().finish("failed")
    slow.finish()
    slow.connect()
    rig.turn(0.1)
    rig.stop()
    assert (rig.lines(DONE), rig.lines(QUEUE)) == ([b"a"], [])


def test_a_client_that_comes_back_keeps_only_what_nobody_took():
    rig = Rig(b"a\nb\n").start()
    away = rig.client(2)
    away.disconnect("silent")
    rig.client()
    away.connect()
    rig.turn()
    assert list(away.running.values()) == [b"b"] and rig.started() == [b"a", b"b", b"a"]


def test_a_line_that_kills_five_clients_fails_but_its_neighbours_do_not():
    rig = Rig(b"innocent\npoison\nalso innocent\n").start()
    for death in range(5):
        client = rig.client(3)
        while b"poison" not in client.running.values():
            client.finish()
        client.disconnect("silent")
        rig.clients.remove(client)
        rig.turn()
        if death == 2:
            rig.restart()
    rig.drain(rig.client(3))
    rig.stop()
    assert rig.started().count(b"poison") == 5 and rig.lines(QUEUE) == [b"poison"]


def test_a_bad_host_is_benched_and_its_lines_get_done_elsewhere():
    rig = Rig(numbered(30)).start()
    good, bad = rig.client(), rig.client()
    while bad.running:
        bad.finish("failed")
    assert len(rig.starts) == 11 and rig.ask("status").fields["clients"][1]["benched"]
    rig.drain(good)
    assert len(rig.lines(DONE)) == 30 and rig.engine.failure_count() == 0 and not bad.running


def test_the_bench_is_lifted_when_the_lines_fail_elsewhere_too():
    rig = Rig(numbered(40)).start()
    other, first = rig.client(), rig.client()
    while first.running:
        first.finish("failed")
    for _ in range(11):
        other.finish("failed")
    assert first.running
    while first.running or other.running:
        first.finish("failed")
        if not first.running:
            other.finish("failed")
    assert rig.engine.failure_count() == 40 and max(map(rig.started().count, rig.started())) == 2


def test_the_bench_is_lifted_when_no_other_client_remains():
    rig = Rig(numbered(30)).start()
    good, bad = rig.client(), rig.client()
    while bad.running:
        bad.finish("failed")
    good.disconnect()
    rig.turn()
    assert bad.running


def test_a_lone_client_is_never_benched():
    rig = Rig(numbered(30)).start()
    client = rig.client()
    while client.running:
        client.finish("failed")
    assert len(rig.starts) == rig.engine.failure_count() == 30


def test_retries_of_one_line_bench_nobody():
    rig = Rig(b"slow\na\n", retries=20, backoff=0).start()
    _, client = rig.client(), rig.client()
    for _ in range(15):
        client.finish("failed")
    assert client.running


# Where writers cannot be seen, a file that stays empty and quiet cannot be told from one that was cleared.
@pytest.mark.parametrize(("is_linux", "cut"), [(True, 0), (True, 2), (False, 2)])
def test_a_late_result_counts_for_a_line_that_a_refill_has_yet_to_put_back(is_linux, cut):
    rig = Rig(b"first\n", is_linux=is_linux).start()
    client = rig.client(1)
    rig.wait(1)
    client.disconnect("silent")
    client.finish()
    file = rig.disk.files[QUEUE]
    file.writers.append(False)
    rig.disk.user_writes(file, b"first\n"[:cut])
    rig.wait(0.3 if cut else 1.2)
    client.connect()
    rig.wait(0.05)
    rig.disk.user_writes(file, b"first\nsecond\n")
    file.writers.clear()
    rig.wait(1)
    rig.drain(client)
    assert rig.lines(DONE) == [key for _, key in rig.starts] == [b"first", b"second"]
