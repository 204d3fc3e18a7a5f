"""The runner for handlers that need a core each: a Python process for each slot, which can be killed."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from teaqueue.client.handlers.threads import Handler, checked_output, reader, report, running, traceback_of
from teaqueue.client.processes import sessions
from teaqueue.client.processes.watchdog import Watchdog
from teaqueue.client.tray import Job, Tray
from teaqueue.errors import Refused

_CHECK_SECONDS = 0.05


def _serve(handler: Handler, as_json: bool, connection: Connection) -> None:
    os.setsid()  # Out of reach of Ctrl-C, and with everything that it starts in one session.
    read = reader(as_json)
    with contextlib.suppress(EOFError, OSError):
        connection.send("ready")
        while True:
            text, detail = connection.recv()
            running.set(detail)
            try:
                reply = (checked_output(handler(read(text))), b"")
            except BaseException as error:
                reply = (b"", traceback_of(error))
            connection.send(reply)


class ProcessHandlerRunner:
    def __init__(self, handler: Handler, as_json: bool) -> None:
        try:
            pickle.dumps(handler)
        except (pickle.PicklingError, AttributeError, TypeError):
            raise Refused(
                "with processes=True the handler must be defined at the top level of a module."
            ) from None
        self._arguments = (handler, as_json)
        self._watchdog: Watchdog | None = None

    def threads(self, tray: Tray, variables: dict[str, str]) -> Sequence[Callable[[], None]]:
        self._watchdog = Watchdog(tray.most_slots)
        return [functools.partial(self._work, tray, slot, self._watchdog) for slot in range(tray.most_slots)]

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")  # Forking is unsafe beside threads.
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(*self._arguments, theirs), name="teaqueue handler")
        with theirs:
            process.start()
        try:
            ours.recv()
        except EOFError:
            process.join()
            raise Refused(
                "a handler process could not start. The handler must be importable, "
                'and a script must call work() under `if __name__ == "__main__":`.'
            ) from None
        return process, ours

    def _work(self, tray: Tray, slot: int, watchdog: Watchdog) -> None:
        job = tray.take(slot)
        while job:
            process, connection = self._start()
            watchdog.started(slot, pid := process.pid or 0)
            with connection:
                # If it has died while it was idle, that is no fault of the next line's.
                while (
                    job
                    and (is_asked := process.is_alive())
                    and (reply := _ask(tray, job, process, connection, began := time.time()))
                ):
                    report(tray, job, began, *reply)
                    job = tray.take(slot)
            if job and is_asked:
                _end_session(pid)
                process.join()
                report(
                    tray,
                    job,
                    began,
                    trace=b"The handler's process ended with status %d.\n" % (process.exitcode or 0),
                )
                job = tray.take(slot)
            else:
                process.join(sessions.KILL_AFTER_SECONDS)
                _end_session(pid)
            watchdog.ended(slot)

    def interrupt(self) -> None:
        """Each slot looks for itself while it waits."""

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.dismiss()


def _end_session(leader: int) -> None:
    sessions.end(lambda _, session: session == leader, sessions.KILL_AFTER_SECONDS)


def _ask(
    tray: Tray, job: Job, process: BaseProcess, connection: Connection, began: float
) -> tuple[bytes, bytes] | None:
    """The output and the traceback, or None if the process has died or must."""
    detail = job[0].detail(job[1])
    with contextlib.suppress(EOFError, OSError):
        connection.send((job[2], detail))
        while not (tray.is_stopped(job) or (detail.timeout and time.time() - began > detail.timeout)):
            if connection.poll(_CHECK_SECONDS):
                output, trace = connection.recv()
                return output, trace
            if not (process.is_alive() or connection.poll()):  # A child of its own may hold the pipe open.
                break
    return None
