"""The queues in Prometheus's format."""

from collections.abc import Iterator, Sequence

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from teaqueue.core.text import printable
from teaqueue.core.values import STATES
from teaqueue.dashboard.statuses import Watched

_GAUGES = {
    "up": "1 if a server has the queue.",
    "healthy": "1 if teaqueue status has no advice.",
    "paused": "1 if the queue is paused.",
    "clients": "Connected clients.",
    "slots": "Slots of the connected clients.",
    "lines_per_second": "Lines finished each second, lately.",
}


class _Queues(Collector):
    def __init__(self, queues: Sequence[Watched]) -> None:
        self._queues = queues

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"teaqueue_{name}", text, labels=["queue"])
            for name, text in _GAUGES.items()
        }
        lines = GaugeMetricFamily("teaqueue_lines", "Lines in each state.", labels=["queue", "state"])
        done = CounterMetricFamily("teaqueue_done", "Lines done since the server started.", labels=["queue"])
        for watched in self._queues:
            name, status = printable(watched.queue.name), watched.status()
            values: list[float] = [0, 0]
            if not isinstance(status, str):
                slots = sum(client["slots"] for client in status.clients)
                values = [
                    status.server,
                    status.healthy,
                    status.paused,
                    len(status.clients),
                    slots,
                    status.rate,
                ]
                done.add_metric([name], status.done_this_run)
                for state in STATES:
                    lines.add_metric([name, state], getattr(status, state))
            for gauge, value in zip(gauges.values(), values, strict=False):
                gauge.add_metric([name], value)
        yield from (*gauges.values(), lines, done)


def render(queues: Sequence[Watched]) -> bytes:
    return generate_latest(_Queues(queues))
