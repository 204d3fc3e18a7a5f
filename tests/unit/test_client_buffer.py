"""The buffer between the feeder and the slots, and what a run counts as."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.jobs import Delivery, Detail
from teaqueue.protocol.work import LeaseMessage
from tests.support.folder import PATIENCE


def jobs_of(lease, count, **fields):
    return list(Delivery(LeaseMessage(lease, [b"%d" % n for n in range(count)], **fields), 0.0).jobs())


def buffer_with(jobs, slots=1):
    buffer = JobBuffer(slots, slots, lambda: None)
    buffer.put(jobs)
    return buffer


def rows(results):
    return [result[:4] for result in results]


def test_a_job_has_its_own_detail_or_its_leases_and_unknown_fields_are_ignored():
    plain, special = jobs_of("x", 2, timeout=5, details={1: {"id": "k", "timeout": 1, "colour": "red"}})
    assert (plain.detail, special.detail) == (Detail(timeout=5), Detail(id="k", timeout=1))
    assert (special.position, special.text) == (1, b"1")


@pytest.mark.parametrize(
    ("status", "flags", "is_stopped", "outcome"),
    [
        ("0", {}, False, "done"),
        ("3", {}, False, "failed"),
        ("0", {"timed_out": True}, False, "timeout"),
        ("SIGTERM", {"timed_out": True, "was_signalled": True}, False, "timeout"),
        ("SIGTERM", {"was_signalled": True}, False, "interrupted"),
        ("0", {}, True, "interrupted"),
        ("3", {"timed_out": True}, True, "interrupted"),
    ],
)
def test_what_a_run_counts_as(status, flags, is_stopped, outcome):
    buffer = buffer_with(jobs_of("x", 1))
    job = buffer.take(0)
    job.delivery.stop([0] if is_stopped else [])
    buffer.finish(job, status, 1.0, 1.0, **flags)
    assert rows(buffer.collect()[0]) == [("x", 0, 1, outcome)]


def test_quick_neighbours_share_a_row_and_results_come_in_the_order_that_they_ended():
    buffer, (a, b, c, d), (other,) = buffer_with([]), jobs_of("x", 4), jobs_of("y", 1)
    buffer.finish(c, "1", 1.0, 5.0)
    for job in (a, b, d, other):
        buffer.finish(job, "0", 2.0, 0.0)
    assert rows(buffer.collect()[0]) == [
        ("x", 0, 2, "done"),
        ("x", 3, 4, "done"),
        ("y", 0, 1, "done"),
        ("x", 2, 3, "failed"),
    ]
    assert not buffer.has_results


def test_a_batch_from_several_leases_is_collected_whole_and_its_output_is_the_first_lines():
    jobs = jobs_of("x", 2) + jobs_of("y", 1)
    buffer = buffer_with(jobs)
    buffer.finish_many(buffer.take_batch(0, 3, is_exact=True), 1.0, 0.5, b"out")
    results = buffer.collect()[0]
    assert rows(results) == [("x", 0, 2, "done"), ("y", 0, 1, "done")]
    assert [result.stdout for result in results] == [b"out", b""]


def test_a_slot_that_may_choose_its_batch_leaves_the_others_their_share():
    buffer = buffer_with(jobs_of("x", 9), slots=3)
    assert [len(buffer.take_batch(slot, 100, is_exact=False)) for slot in range(3)] == [3, 3, 3]


def test_no_job_starts_between_a_failure_that_may_halt_and_its_ack():
    jobs = jobs_of("x", 3, may_halt=True)
    buffer = buffer_with(jobs, slots=2)
    for job in buffer.take_ready(0, 2):
        buffer.finish(job, "1", 1.0, 1.0)
    first, second = buffer.collect()[0]
    buffer.acknowledge([first])
    assert buffer.take_ready(1, 1) == []
    with ThreadPoolExecutor() as pool:
        taken = pool.submit(buffer.take, 1)
        buffer.acknowledge([second])
        assert taken.result(PATIENCE) is jobs[2]


@pytest.mark.parametrize(("slots", "waiting"), [(1, 0), (2, 1)])
def test_only_a_lone_slot_refuses_a_lease_that_would_overtake_what_it_handed_back(slots, waiting):
    buffer = buffer_with(jobs_of("x", 2), slots)
    buffer.hand_back_waiting()
    assert rows(buffer.collect()[0]) == [("x", 0, 2, "returned")]
    buffer.put(jobs_of("y", 1))
    assert buffer.waiting == waiting


def test_a_slot_that_is_switched_off_takes_nothing_and_closing_ends_its_wait():
    buffer = buffer_with(jobs_of("x", 1), slots=2)
    buffer.set_slots(1)
    with ThreadPoolExecutor() as pool:
        taken = pool.submit(buffer.take, 1)
        buffer.close()
        assert taken.result(PATIENCE) is None and buffer.waiting == 1


def test_a_wide_line_gets_slots_with_different_values_where_there_are_any():
    buffer = JobBuffer(4, 4, lambda: None, value_count=2)
    narrow, wide = Delivery(LeaseMessage("x", [b"narrow", b"wide"], details={1: {"slots": 2}}), 0.0).jobs()
    assert (buffer.slots_of(1, narrow), buffer.slots_of(0, wide)) == ((1,), (0, 3))


def test_with_fewer_slots_than_before_a_line_gets_the_value_that_is_idle():
    buffer = JobBuffer(4, 4, lambda: None, value_count=2)
    early, late = Delivery(LeaseMessage("x", [b"early", b"late"]), 0.0).jobs()
    buffer.slots_of(2, early)
    buffer.set_slots(2)
    assert buffer.slots_of(0, late) == (1,)
