"""The queues in Prometheus's format."""

from collections.abc import Iterator, Mapping

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from teaqueue.core.text import printable
from teaqueue.core.values import STATES
from teaqueue.protocol.status import Status

_GAUGES = {
    "up": "1 if a server has the queue.",
    "healthy": "1 if teaqueue status has no advice.",
    "paused": "1 if the queue is paused.",
    "clients": "Connected clients.",
    "slots": "Slots of the connected clients.",
    "lines_per_second": "Lines finished each second, lately.",
}


class _Queues(Collector):
    def __init__(self, queues: Mapping[str, Status | None]) -> None:
        self._queues = queues

    def collect(self) -> Iterator[Metric]:
        gauges = {
            name: GaugeMetricFamily(f"teaqueue_{name}", text, labels=["queue"])
            for name, text in _GAUGES.items()
        }
        lines = GaugeMetricFamily("teaqueue_lines", "Lines in each state.", labels=["queue", "state"])
        done = CounterMetricFamily("teaqueue_done", "Lines done since the server started.", labels=["queue"])
        for name, status in zip(map(printable, self._queues), self._queues.values(), strict=True):
            values: list[float] = [0, 0]
            if status:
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


def render(queues: Mapping[str, Status | None]) -> bytes:
    return generate_latest(_Queues(queues))
