"""Starting a worker: its arguments, its environment, and what to do if it will not start."""

import errno
import json
import os
import time
from collections.abc import Callable, Sequence

from teaqueue.client.commands.lookup import first_line
from teaqueue.client.commands.recipe import Invocation
from teaqueue.client.jobs import Detail
from teaqueue.client.processes.posix_spawn import prepare_environment, spawn
from teaqueue.client.processes.process import Process
from teaqueue.client.processes.watchdog import TAG_VARIABLE, Watchdog
from teaqueue.client.shortage import process_shortage
from teaqueue.client.slot_values import SlotValues
from teaqueue.core.line_values import BadLine
from teaqueue.errors import Refused, explain

_PATIENCE_SECONDS = 3.0  # An editor may be saving the worker, or the host may be short of processes.
_USUAL = Detail()


class Spawner:
    """Starts the workers of one slot."""

    def __init__(
        self,
        has_own_program: bool,
        slot: int,
        queue_variable: Callable[[], tuple[str, str]],
        slot_values: SlotValues | None,
        watchdog: Watchdog,
    ) -> None:
        self._has_own_program = has_own_program
        self.queue_variable = queue_variable
        self._slot = slot
        self._watchdog = watchdog
        self._slot_values = slot_values
        own = {"TEAQUEUE_SLOT": str(slot), TAG_VARIABLE: watchdog.tag}
        inherited = {
            name: value
            for name, value in os.environb.items()
            if name not in (b"TEAQUEUE_QUEUE", b"TEAQUEUE_HOST")
        }
        self._environment = (
            inherited
            | _about(_USUAL)
            | {os.fsencode(name): os.fsencode(value) for name, value in own.items()}
        )
        self._prepare(queue_variable(), ())

    def _prepare(self, queue_variable: tuple[str, str], slots: Sequence[int]) -> None:
        """With what may differ from one start to the next."""
        self._prepared_for, variables = (queue_variable, slots), [queue_variable]
        if values := self._slot_values:
            variables.append((values.name, values.of(slots or [self._slot])))
        self._environment |= {os.fsencode(name): os.fsencode(value) for name, value in variables}
        self._prepared = prepare_environment(self._environment)

    def spawn(
        self, invocation: Invocation, detail: Detail, streams: Sequence[int], slots: Sequence[int] = ()
    ) -> Process:
        """`streams` become its descriptors from 0 on, and `slots` are those whose values it gets, if not our own.

        Raises Refused if no line could be run.
        """
        program, arguments = invocation
        if (needed := (self.queue_variable(), slots)) != self._prepared_for:
            self._prepare(*needed)
        is_usual = detail.id is None and not detail.meta and detail.attempt == 1
        environment = self._prepared if is_usual else prepare_environment(self._environment | _about(detail))
        deadline = None
        while True:
            self._watchdog.starting(self._slot)
            try:
                pid = spawn(program, arguments, environment, streams)
            except OSError as error:
                self._watchdog.ended(self._slot)
                deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
                if error.errno == errno.ENOEXEC and b"\0" not in first_line(program):
                    program, arguments = "/bin/sh", [b"sh", os.fsencode(program), *arguments[1:]]
                elif error.errno == errno.E2BIG:
                    raise BadLine(
                        "it is too long for an argument. Have the worker read it from stdin"
                    ) from None
                elif error.errno != errno.ENOEXEC and time.monotonic() < deadline:
                    time.sleep(0.05)
                else:
                    raise self._blame(error) from None
            else:
                self._watchdog.started(self._slot, pid)
                return Process(pid, self._slot, self._watchdog)

    def _blame(self, error: OSError) -> Exception:
        if refusal := process_shortage(error):
            return refusal
        if self._has_own_program:
            return Refused(f"cannot start the worker {explain(error)}. Check that it runs by hand.")
        return BadLine(explain(error))


def _about(detail: Detail) -> dict[bytes, bytes]:
    return {
        b"TEAQUEUE_ATTEMPT": b"%d" % detail.attempt,
        b"TEAQUEUE_ID": os.fsencode(detail.id or ""),
        b"TEAQUEUE_META": json.dumps(detail.meta).encode(),
    }
