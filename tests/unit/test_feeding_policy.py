"""The feeder's decisions, with no server and no clock."""

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.feeding.pacer import Pacer
from teaqueue.client.feeding.plan import Plan
from teaqueue.client.feeding.policy import Policy
from teaqueue.net.finding import Target
from teaqueue.protocol.work import LeaseMessage, Result, StopRuns


def connected(lines, slots=1, most_slots=None, **plan):
    buffer = JobBuffer(slots, most_slots or slots, lambda: None)
    policy = Policy(Plan(Target(), slots, most_slots or slots, **plan), buffer, 0.0)
    policy.note_connected()
    policy.accept(LeaseMessage("x", [b"line"] * lines), 0.0)
    return policy, buffer


def report(policy, buffer, now=0.0):
    policy.settle(results := buffer.collect()[0], now)
    return results


def ran(count, seconds):
    return [Result("x", 0, count, "done", "0", 0.0, seconds)]


def test_it_holds_each_line_until_that_has_a_result():
    policy, buffer = connected(3)
    buffer.finish(buffer.take(0), "0", 1.0, 1.0)
    buffer.finish(buffer.take(0), "1", 2.0, 1.0)
    report(policy, buffer)
    assert policy.holding() == {"x": [2]} and (policy.tally.done, policy.tally.failed) == (1, 1)
    policy.recall()
    report(policy, buffer)
    assert policy.holding() == {} and not policy.is_working


def test_a_line_that_no_slot_takes_goes_back_and_a_lone_slot_wants_none_until_the_ack():
    policy, buffer = connected(1)
    policy.steer(0.19)
    assert buffer.waiting == 1
    policy.steer(0.21)
    results = report(policy, buffer)
    assert [result.outcome for result in results] == ["returned"] and policy.window(0) == 0
    buffer.acknowledge(results)
    assert policy.window(0) == 1


def test_waiting_lines_go_back_at_once_when_the_server_is_lost():
    policy, buffer = connected(2)
    policy.note_disconnected(0.0)
    policy.steer(0.0)
    assert buffer.waiting == 0


def test_it_reports_every_40_ms_or_as_soon_as_no_job_waits():
    policy, buffer = connected(1)
    assert (policy.is_report_due(0.01), policy.is_report_due(0.04)) == (False, True)
    assert policy.patience(0.01, ping_at=9.0) == 0.03
    buffer.take(0)
    assert policy.is_report_due(0.01) and policy.patience(1.0, ping_at=9.0) == 8.0


def test_the_window_covers_what_a_stream_has_and_wants():
    policy, buffer = connected(3)
    buffer.take_ready(0, 3)
    buffer.set_demand(0, 5)
    assert policy.window(0) == 8


def test_a_window_is_told_once_on_each_connection():
    policy, _ = connected(1)
    policy.announce(1)
    assert not policy.is_news(1) and policy.is_news(2)
    policy.note_connected()
    assert policy.is_news(1)


def test_the_earliest_abort_holds_and_interrupts_once():
    policy, buffer = connected(1)
    job = buffer.take(0)
    policy.stop(abort_at=5.0)
    policy.stop(abort_at=9.0)
    assert not policy.steer(4.0) and buffer.is_closed and not buffer.is_stopped(job)
    assert [policy.steer(5.0), policy.steer(6.0)] == [True, False] and buffer.is_stopped(job)


def test_the_server_stops_just_the_runs_that_it_names():
    policy, buffer = connected(2, slots=2)
    jobs = buffer.take_ready(0, 2)
    assert not policy.stop_runs(StopRuns("unknown", [0])) and policy.stop_runs(StopRuns("x", [1]))
    assert [buffer.is_stopped(job) for job in jobs] == [False, True]


def test_a_client_that_is_leaving_needs_a_server_only_to_report_to():
    policy, buffer = connected(1, exit_when_done=True)
    policy.note_end(failed=2)
    assert policy.needs_server(owes_results=False) and policy.tally.failures == 2
    policy.steer(0.0)
    report(policy, buffer)
    assert not policy.needs_server(owes_results=False) and policy.needs_server(owes_results=True)


def test_only_a_client_that_is_to_exit_gives_up_on_its_server():
    for exit_when_done in (False, True):
        policy, _ = connected(1, exit_when_done=exit_when_done)
        policy.note_disconnected(100.0)
        assert not policy.has_waited_too_long(399.0)
        assert policy.has_waited_too_long(401.0) == exit_when_done


def test_slots_grow_while_all_are_busy_and_the_rate_needs_more():
    policy, buffer = connected(1, most_slots=8, min_rate=2.0)
    buffer.take(0)
    policy.steer(1.0)
    assert buffer.slots == 3
    policy.steer(60.0)  # Two of them have had nothing to run.
    assert buffer.slots == 1


def test_fetching_ahead_grows_with_quick_lines_and_ends_with_a_slow_one():
    pacer = Pacer(1, 1, None)
    assert pacer.ahead(1) == 0
    pacer.observe(ran(3, 1 / 1024))
    assert pacer.ahead(1) == 6
    pacer.observe(ran(1000, 1 / 1024))
    assert pacer.ahead(1) == 93  # 50 ms' worth.
    pacer.observe(ran(1, 1.0))
    assert pacer.ahead(1) == 0


def test_lines_that_were_handed_back_do_not_look_quick():
    pacer = Pacer(1, 1, None)
    pacer.observe([Result("x", 0, 100, "returned")])
    assert pacer.ahead(1) == 0


def test_the_shortest_round_trip_counts():
    pacer = Pacer(1, 1, None)
    for seconds in (0.3, 0.1, 0.2):
        pacer.note_round_trip(seconds)
    assert pacer.round_trip == 0.1


def test_slots_for_a_rate_stay_in_their_range():
    pacer = Pacer(2, 8, 10.0)
    assert [pacer.slots(stalled_for) for stalled_for in (0.0, 0.5, 60.0)] == [2, 6, 8]
