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

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.attempt import running
from teaqueue.client.handlers.calling import Handler, checked_output, finish_call, reader, traceback_of
from teaqueue.client.jobs import Job
from teaqueue.client.processes import sessions
from teaqueue.client.processes.watchdog import Watchdog, start_watchdog
from teaqueue.client.runner import JoinedQueue
from teaqueue.client.shortage import process_shortage
from teaqueue.core.columns import Layout
from teaqueue.errors import Refused

_CHECK_SECONDS = 0.05


def _serve(handler: Handler, as_json: bool, layout: Layout, connection: Connection) -> None:
    os.setsid()  # Out of reach of Ctrl-C, and with everything that it starts in one session.
    read = reader(as_json, layout)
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

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._layout = queue.layout
        self._watchdog = start_watchdog(buffer.most_slots)
        return [
            functools.partial(self._work, buffer, slot, self._watchdog) for slot in range(buffer.most_slots)
        ]

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")  # Forking is unsafe beside threads.
        ours, theirs = context.Pipe()
        process = context.Process(
            target=_serve, args=(*self._arguments, self._layout, theirs), name="teaqueue handler"
        )
        try:
            with theirs:
                process.start()
        except OSError as error:
            raise process_shortage(error) or error from None
        try:
            ours.recv()
        except EOFError:
            process.join()
            raise Refused(
                "a handler process could not start. The handler must be importable, "
                'and a script must call work() under `if __name__ == "__main__":`.'
            ) from None
        return process, ours

    def _work(self, buffer: JobBuffer, slot: int, watchdog: Watchdog) -> None:
        job = buffer.take(slot)
        while job:
            process, connection = self._start()
            watchdog.started(slot, pid := process.pid or 0)
            with connection:
                # If it has died while it was idle, the job goes to a new process, and has not failed.
                while (
                    job
                    and (is_asked := process.is_alive())
                    and (reply := _ask(buffer, job, process, connection, began := time.time()))
                ):
                    finish_call(buffer, job, began, *reply)
                    job = buffer.take(slot)
            if job and is_asked:
                sessions.end_session(pid)
                process.join()
                trace = b"The handler's process ended with status %d.\n" % (process.exitcode or 0)
                finish_call(buffer, job, began, trace=trace)
                job = buffer.take(slot)
            else:
                while process.is_alive() and not buffer.is_aborted:  # It may have much to write as it exits.
                    process.join(_CHECK_SECONDS)
                process.join(sessions.KILL_AFTER_SECONDS)
                sessions.end_session(pid)
            watchdog.ended(slot)

    def interrupt(self) -> None:
        """Nothing to do: a slot checks whether its job is stopped while it waits for the reply."""

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.dismiss()


def _ask(
    buffer: JobBuffer, job: Job, process: BaseProcess, connection: Connection, began: float
) -> tuple[bytes, bytes] | None:
    """The output and the traceback, or None if the process has died or must."""
    detail = job.detail
    with contextlib.suppress(EOFError, OSError):
        connection.send((job.text, detail))
        while not (buffer.is_stopped(job) or (detail.timeout and time.time() - began > detail.timeout)):
            if connection.poll(_CHECK_SECONDS):
                output, trace = connection.recv()
                return output, trace
            if not (process.is_alive() or connection.poll()):  # A child of its own may hold the pipe open.
                break
    return None
