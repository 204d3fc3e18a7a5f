"""One handler process, as its slot sees it."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from teaqueue.client.handlers.calling import SetupFailed
from teaqueue.client.handlers.parcels import Parcel
from teaqueue.client.handlers.process_link import Brief, Link, Progress, Ready, Unready
from teaqueue.client.processes import sessions
from teaqueue.client.processes.watchdog import TAG_VARIABLE, Watchdog
from teaqueue.client.shortage import process_shortage
from teaqueue.errors import Refused

CHECK_SECONDS = 0.05
# It leaves no name in __main__ that a pickled handler could be mistaken for.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    "__import__('teaqueue.client.handlers.process_main', fromlist=['main']).main()"
)


class HandlerProcess:
    """A new interpreter, since forking is unsafe beside threads, with its variables set before any import."""

    def __init__(self, slot: int, watchdog: Watchdog, variables: Mapping[str, str]) -> None:
        self.variables = variables
        self._slot = slot
        self._watchdog = watchdog
        (reading, their_writing), (their_reading, writing) = os.pipe(), os.pipe()
        self._link = Link(reading, writing)
        flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]  # As multiprocessing does.
        watchdog.starting(slot)
        try:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    *flags,
                    "-c",
                    _PROGRAM,
                    *map(str, (their_reading, their_writing, *sys.path)),
                ],
                stdin=subprocess.DEVNULL,
                env={**os.environ, **variables, TAG_VARIABLE: watchdog.tag},
                pass_fds=(their_reading, their_writing),
                start_new_session=True,  # Out of reach of Ctrl-C, and with all that it starts in one session.
            )
        except OSError as error:
            self._link.close()
            watchdog.ended(slot)
            raise process_shortage(error) or error from None
        finally:
            os.close(their_reading)
            os.close(their_writing)
        watchdog.started(slot, self._process.pid)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def prepare(self, brief: Brief, parcels: Iterable[Parcel], is_given_up: Callable[[], bool]) -> bool:
        """Have it load the handler and run its setup. False if that was given up."""
        self.send(brief)
        for parcel in parcels:
            self.send(parcel)
            match answer := self._await_answer(is_given_up):
                case Unready(trace, is_setup=True):
                    raise SetupFailed(trace)
                case Ready() | None:
                    return answer is not None
        assert answer
        raise Refused(f"a process could not load the handler.\n{answer.trace.decode().rstrip()}")

    def _await_answer(self, is_given_up: Callable[[], bool]) -> Ready | Unready | None:
        try:
            while not is_given_up():
                for message in self.receive():
                    if not isinstance(message, Progress):
                        return message  # type: ignore[no-any-return]
        except EOFError:
            raise Refused(
                f"a handler process ended with status {self._process.wait()} as it started."
            ) from None
        return None

    def send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # `receive` meets the same.
            self._link.send(message)

    def receive(self) -> list[Any]:
        """What comes within a moment. Raises EOFError if the process has died."""
        if messages := self._link.receive(CHECK_SECONDS):
            return messages
        if self.is_alive:
            return []
        if messages := self._link.receive(0):
            return messages
        raise EOFError  # A child of its own holds the pipe open.

    def end(self, may_take_its_time: Callable[[], bool] | None = None) -> int:
        """With everything in its session. Returns its status."""
        self._link.close()
        if may_take_its_time:  # It may have much to write as it exits.
            while may_take_its_time() and not self._wait(CHECK_SECONDS):
                pass
            self._wait(sessions.KILL_AFTER_SECONDS)
        sessions.end_session(self._process.pid)
        status = self._process.wait()
        self._watchdog.ended(self._slot)
        return status

    def _wait(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return not self.is_alive
