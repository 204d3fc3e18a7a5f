"""teaqueue beside something else. They take turns, so that all meet the same noise."""

import contextlib
import itertools
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from benchmarks.harness import Missing, Sample, scratch
from benchmarks.tables import DOCS, Plan, Rows, spread

Contenders = Mapping[str, Callable[[], Sample]]


class Race(NamedTuple):
    ours: Contenders
    beside: Contenders


def interleaved(rounds: int, contenders: Contenders) -> dict[str, list[Sample]]:
    """Each in a fresh folder. One that is missing has no samples."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for _, (name, measure) in itertools.product(range(rounds), contenders.items()):
        with scratch(), contextlib.suppress(Missing):
            samples[name].append(measure())
    return samples


def cells(samples: Sequence[Sample]) -> tuple[str, object]:
    """The rate or the time, and the peak memory."""
    if not samples:
        return "not installed", ""
    if samples[0].lines > 1:
        speed = spread((1 / sample.each for sample in samples), "/s")
    else:
        speed = spread((sample.seconds * 1000 for sample in samples), " ms")
    return speed, round(max(sample.megabytes for sample in samples)) or ""


def _rate(samples: Sequence[Sample]) -> float:
    return statistics.median(1 / sample.each for sample in samples)


def table(races: Iterable[Race], plan: Plan, chart: str = "") -> Rows:
    yield "Work", "teaqueue", "MB", "Beside", "Its figure", "MB", "Speed ratio"
    rates: dict[str, dict[str, float]] = {}
    for ours, beside in races:
        if not (ours := {work: measure for work, measure in ours.items() if plan.wants(work)}):
            continue
        samples = interleaved(plan.rounds, {**ours, **beside})
        for (row, work), (column, peer) in itertools.product(enumerate(ours), enumerate(beside)):
            ratios = [its.each / our.each for our, its in zip(samples[work], samples[peer], strict=False)]
            yield (
                *(("", "", "") if column else (work, *cells(samples[work]))),
                peer,
                *(("", "") if row else cells(samples[peer])),
                spread(ratios, "×") if ratios else "",  # noqa: RUF001
            )
            if ratios and samples[work][0].lines > 1:
                rates.setdefault(work, {"teaqueue": _rate(samples[work])})[peer] = _rate(samples[peer])
    if chart and plan.writes:
        from benchmarks.chart import draw

        draw(rates, str(DOCS / "images" / chart))
