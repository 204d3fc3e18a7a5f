"""When to ping the server, and when to give a connection up."""

from teaqueue.client.suspension import working_time
from teaqueue.net.channel import Channel
from teaqueue.protocol.work import Ping

_LONGEST_SECONDS = 60.0  # Routers forget a connection that is idle for long.


class Heartbeat:
    """For one connection.

    A ping goes out after a third of --lost-after, and its answer may take another third. That leaves time to
    reconnect before the server gives our lines to others.
    """

    def __init__(self, channel: Channel, lost_after: float) -> None:
        self._channel = channel
        self._seconds = min(lost_after / 3, _LONGEST_SECONDS)
        self._heard_at = working_time()
        self._ping()  # This measures the round trip. The time to connect would not, through a tunnel.

    def _ping(self) -> None:
        self._channel.queue(Ping().frame())
        self.pinged_at = self._sent_at = working_time()
        self._awaits_answer = True

    def sent(self) -> None:
        self._sent_at = working_time()

    def heard(self) -> None:
        self._heard_at, self._awaits_answer = working_time(), False

    def due(self, is_working: bool) -> float:
        """When `beat` next has something to do. An idle client has no line to lose, so it pings half as often."""
        if self._awaits_answer:
            return self.pinged_at + self._seconds
        return min(self._sent_at, self._heard_at) + self._seconds * (1 if is_working else 2)

    def beat(self, is_working: bool) -> None:
        """Raises TimeoutError for a dead connection."""
        if working_time() >= self.due(is_working):
            if self._awaits_answer:
                raise TimeoutError
            self._ping()
