"""Looking at queues that may not answer, without waiting for them and without passing old news off as new."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple, TypeVar

from teaqueue.api.queue import Queue
from teaqueue.core.values import format_duration
from teaqueue.errors import Busy, Refused, TeaqueueError, WrongToken
from teaqueue.net.finding import ServerIsStopped
from teaqueue.protocol.status import Status

Value = TypeVar("Value")

PATIENCE_SECONDS = 2.5  # Then a queue counts as not answering.
_FRESH_SECONDS = 0.5
_LONGEST_REST_SECONDS = 2.0


def sentence(error: Exception) -> str:
    """An error's text is written to follow "teaqueue: ". A file's name at its start keeps its case."""
    text = str(error)
    return text[0].upper() + text[1:] if text.partition(" ")[0].isalpha() else text


def in_background(call: Callable[[], Value]) -> "Future[Value]":
    """On a thread that cannot keep the program from ending, as that of a pool would."""
    future = Future[Value]()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Sight(NamedTuple):
    """What is known of a queue now. It has either a status that is current, or a problem."""

    status: Status | None = None
    problem: str = ""
    headline: str = ""  # The problem, in a word or two.
    is_out_of_reach: bool = False  # It has a server that takes no request, or ought to have one.


class _Question:
    def __init__(self, queue: Queue) -> None:
        self.asked_at = self.answered_at = time.monotonic()
        self.answer = in_background(lambda: self._ask(queue))

    def _ask(self, queue: Queue) -> Status:
        try:
            return queue.status()
        finally:
            self.answered_at = time.monotonic()

    @property
    def seconds(self) -> float:
        return self.answered_at - self.asked_at

    def sight(self) -> Sight:
        try:
            return Sight(self.answer.result())
        except Refused as error:
            return Sight(None, sentence(error), "unreadable")
        except TeaqueueError as error:
            return Sight(
                None,
                sentence(error),
                "suspended" if isinstance(error, ServerIsStopped) else "unreachable",
                True,
            )


class Watched:
    """Asks one question at a time, and no more often than is cheap, however many look."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self._lock = threading.Lock()
        self._latest: _Question | None = None
        self._answered: _Question | None = None  # The one before, while the latest is open.
        self._changed_at = 0.0

    def changed(self) -> None:
        """Whatever was asked before now is out of date."""
        self._changed_at = time.monotonic()

    def ask(self) -> _Question:
        with self._lock:
            latest = self._latest
            if latest is None or (latest.answer.done() and self._is_due(latest)):
                self._answered, latest = latest, _Question(self.queue)
                self._latest = latest
            return latest

    def _is_due(self, question: _Question) -> bool:
        rest = min(_LONGEST_REST_SECONDS, max(_FRESH_SECONDS, 10 * question.seconds))
        return question.asked_at < self._changed_at or time.monotonic() >= question.answered_at + rest

    def look(self, seconds: float = PATIENCE_SECONDS) -> Sight:
        """Waits until the open question is so many seconds old, so a queue that is silent holds up only one look."""
        question = self.ask()
        wait([question.answer], max(0.0, question.asked_at + seconds - time.monotonic()))
        if question.answer.done():
            return self.look(seconds) if question.asked_at < self._changed_at else question.sight()
        silence, before = time.monotonic() - question.asked_at, self._answered
        if before and before.answer.exception():
            return before.sight()
        # With no server, a long queue file takes its time to be read, and that is no fault.
        usual = before.seconds if before and not before.answer.result().server else 0.0
        if silence >= max(PATIENCE_SECONDS, 3 * usual):
            problem = f"No answer for {format_duration(int(silence))}. Its server may be suspended, or out of reach."
            return Sight(problem=problem, headline="not answering", is_out_of_reach=True)
        if before and question.asked_at - before.answered_at < _LONGEST_REST_SECONDS + PATIENCE_SECONDS:
            return before.sight()
        return Sight(problem="Waiting for its answer.", headline="asking")


def look_at_all(queues: Sequence[Watched], seconds: float = PATIENCE_SECONDS) -> list[Sight]:
    for watched in queues:
        watched.ask()
    return [watched.look(seconds) for watched in queues]


def refuse_wrong_names(queues: Sequence[Watched]) -> None:
    """At the start. A server that is not there may yet come, but a wrong name or token will stay so."""
    questions = [watched.ask() for watched in queues]
    for answer in wait([question.answer for question in questions], PATIENCE_SECONDS).done:
        if isinstance(error := answer.exception(), Refused | WrongToken) and not isinstance(error, Busy):
            raise error
