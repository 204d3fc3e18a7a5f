"""The rate, for runs whose true pace is known."""

import heapq
import random

import pytest

from teaqueue.core.chart import Chart
from teaqueue.core.pace import Pace


class Run:
    def __init__(self, slots):
        self.pace, self.slots, self.now = Pace(), slots, 1_800_000_000.0

    def work(self, durations):
        """Yields the seconds since the start, and the rate that is shown, ten times a second."""
        start, durations, ends = self.now, iter(durations), []
        self.pace.set_working(True, self.now)
        look = self.now
        while True:
            while len(ends) < self.slots and (seconds := next(durations, None)):
                heapq.heappush(ends, (self.now + seconds, seconds))
            if len(ends) < self.slots:
                return
            while look < ends[0][0]:
                yield look - start, self.pace.rate(self.slots, look)
                look += 0.1
            self.now, seconds = heapq.heappop(ends)
            self.pace.add(1, seconds, self.now)

    def rest(self, seconds):
        self.pace.set_working(False, self.now)
        self.now += seconds


def is_near(rate, truth, factor):
    return truth / factor <= rate <= truth * factor


def test_an_idle_spell_does_not_count():
    run = Run(4)
    list(run.work([0.1] * 200))
    run.rest(360)
    assert all(is_near(rate, 40, 1.1) for _, rate in run.work([0.1] * 1500))


def test_nor_does_a_suspension():
    run = Run(4)
    list(run.work([0.1] * 800))
    run.now += 80
    assert all(is_near(rate, 40, 1.2) for _, rate in run.work([0.1] * 100))


@pytest.mark.parametrize("slow", [0.05, 0.5, 5, 60])
def test_slow_lines_after_quick_ones_soon_get_their_own_rate(slow):
    run = Run(4)
    list(run.work([0.0002] * 80_000))
    rates = [rate for seconds, rate in run.work([slow] * int(max(40, 80 / slow))) if seconds > 4]
    assert rates[-1] and all(not rate or is_near(rate, 4 / slow, 2) for rate in rates)


def test_quick_lines_after_slow_ones_do_too():
    run = Run(4)
    list(run.work([10] * 100))
    assert all(is_near(rate, 400, 1.2) for seconds, rate in run.work([0.01] * 4000) if seconds > 4)


@pytest.mark.parametrize("spread", [0, 0.1, 0.9])
@pytest.mark.parametrize(("slots", "mean"), [(1, 3), (8, 20), (50, 60)])
def test_slots_that_finish_together_or_by_chance_give_a_steady_rate(slots, mean, spread):
    chance = random.Random(1)
    durations = [mean * chance.uniform(1 - spread, 1 + spread) for _ in range(slots * 12)]
    rates = [rate for seconds, rate in Run(slots).work(durations) if seconds > 5 * mean]
    assert all(is_near(rate, slots / mean, 1.6) for rate in rates)


def test_a_mix_of_instant_and_slow_lines_gets_their_average():
    chance = random.Random(1)
    durations = [10 if chance.random() < 0.1 else 0.01 for _ in range(600)]
    rates = sorted(rate for seconds, rate in Run(1).work(durations) if seconds > 60)
    assert rates[0] and is_near(rates[len(rates) // 2], 1, 1.5)


def test_with_too_little_to_go_on_or_after_a_stall_there_is_no_rate():
    assert not any(rate for _, rate in Run(1).work([5, 5, 5]))
    assert not any(rate for _, rate in Run(1).work([0.01] * 100))
    assert not any(rate for seconds, rate in Run(1).work([*[0.1] * 100, 100]) if seconds > 15)


@pytest.mark.parametrize("seconds", [1, 59, 61, 5000, 400_000])
def test_the_whole_chart_has_every_line_in_at_most_sixty_bars(seconds):
    chart = Chart()
    for number in range(1001):
        chart.add(2, 1_800_000_123 + seconds * number / 1000)
    step, bars = chart.whole(1_800_000_123 + seconds)
    assert len(bars) <= 60 and bars[0] and sum(bars) == 2002 and bars[-1] and step <= max(1, seconds / 5)
