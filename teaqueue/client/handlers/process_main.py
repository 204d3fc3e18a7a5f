"""What runs in a handler process."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from teaqueue.client.handlers.attempt import Attempt, running
from teaqueue.client.handlers.calling import reader, with_setup
from teaqueue.client.handlers.endings import portable, raised, returned_for_batch, returning
from teaqueue.client.handlers.process_link import (
    SMALL_VALUE_BYTES,
    Brief,
    Link,
    Order,
    Progress,
    Ready,
    Through,
    Unready,
)
from teaqueue.client.jobs import Detail


class _Servant:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._sending = threading.Lock()  # A handler's own threads may tell of progress.
        self._inbox = self._messages()
        self._brief: Brief = next(self._inbox)
        self._slots = self._brief.slots
        self._read = reader(self._brief.as_json, self._brief.layout)
        sys.argv[:] = self._brief.argv

    def _messages(self) -> Iterator[Any]:
        while True:
            yield from self._link.receive(None)

    def _send(self, message: object) -> None:
        with self._sending:
            self._link.send(message)

    def _show_progress(self, fraction: float | None, text: str) -> None:
        self._send(Progress(fraction, text))

    def _begin(self, detail: Detail) -> None:
        """It is never asked to stop, since it can be killed."""
        running.set(Attempt(detail, bool, self._show_progress, lambda: self._slots))

    def _set_up(self) -> Callable[[Any], Any]:
        self._begin(Detail())
        while True:
            parcel, setup = next(self._inbox), None
            try:
                handler, setup = parcel.open()
                return with_setup(handler, setup()) if setup else handler
            except BaseException as error:
                self._send(Unready(raised(error).trace, is_setup=setup is not None))

    def serve(self) -> None:
        call, run = self._set_up(), self._run_batch if self._brief.is_batch else self._run_lines
        self._send(Ready())
        for order in self._inbox:
            self._slots, started = order.slots, time.monotonic()
            run(call, order)
            for stream in (sys.stdout, sys.stderr):  # What it has printed must not be lost with a later kill.
                with contextlib.suppress(OSError, ValueError, AttributeError):
                    stream.flush()
            self._send(Through(time.monotonic() - started))

    def _run_lines(self, call: Callable[[Any], Any], order: Order) -> None:
        returned, read, last = returning(order.as_value), self._read, None
        started = time.monotonic()
        for text, detail in zip(order.texts, order.details, strict=True):
            if detail is not last:
                self._begin(last := detail)
            try:
                ended = returned(call(read(text)))
            except BaseException as error:
                ended = portable(raised(error))
            if type(ended) is bytes and len(ended) <= SMALL_VALUE_BYTES:
                with self._sending:
                    self._link.send_small_value(time.monotonic() - started, ended)
            else:
                self._send((time.monotonic() - started, ended))
            # Only after the sending, so that the slot can tell from what it has got which lines will not start.
            if (started := time.monotonic()) > order.deadline:
                return

    def _run_batch(self, call: Callable[[Any], Any], order: Order) -> None:
        self._begin(order.details[0])
        started, ended = time.monotonic(), object()
        try:
            values = call(list(map(self._read, order.texts)))
            ended = list(map(portable, returned_for_batch(values, len(order.texts), order.as_value)))
        except BaseException as error:
            ended = portable(raised(error))
        self._send((time.monotonic() - started, ended))


def _leave_sigterm_to_the_program(link: Link) -> None:
    """systemd and Slurm send it to every process, and the program may want its running lines to finish.

    The program's own SIGTERM comes after it has hung up.
    """

    def on_sigterm(*_: object) -> None:
        if link.is_hung_up():
            restore()
            signal.raise_signal(signal.SIGTERM)

    def restore() -> None:
        if signal.getsignal(signal.SIGTERM) is on_sigterm:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    signal.signal(signal.SIGTERM, on_sigterm)
    os.register_at_fork(after_in_child=restore)


def main() -> None:
    reading, writing = map(int, sys.argv[1:3])
    os.set_inheritable(reading, False)
    os.set_inheritable(writing, False)
    _leave_sigterm_to_the_program(link := Link(reading, writing))
    with contextlib.suppress(EOFError, BrokenPipeError):
        _Servant(link).serve()
