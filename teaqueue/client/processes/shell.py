"""The slot for --shell. While lines are quick it keeps one bash for them, since starting it takes longer."""

import contextlib
import os
import resource
import socket
import threading
from collections.abc import Sequence

from teaqueue.client.commands.recipe import Invocation
from teaqueue.client.commands.shell_loop import loop_arguments, request_for, suits_a_loop
from teaqueue.client.commands.whole_lines import BASH
from teaqueue.client.jobs import Detail
from teaqueue.client.processes.process import Process, Run
from teaqueue.client.processes.spawn import SpawnSlot
from teaqueue.client.shortage import ADVICE
from teaqueue.errors import Refused
from teaqueue.net.waker import wait_until_readable

_USUAL = Detail()
# After a slower line, the next has its own bash, and so its own CPU time and peak memory.
_QUICK_SECONDS = 0.1


class _Loop:
    def __init__(self, process: Process, channel: socket.socket, surroundings: object) -> None:
        self.process = process
        self.channel = channel
        self.surroundings = surroundings  # What it took in when it started.
        self.is_alive = True

    def close(self) -> str:
        """Returns its status."""
        self.is_alive = False
        self.channel.close()
        return self.process.reap()


class _Subshell:
    """One line's run in a loop. To end it is to end the loop, in whose session it is."""

    usage: "resource.struct_rusage | None" = None

    def __init__(self, loop: _Loop) -> None:
        self.exit_descriptor = loop.channel.fileno()
        self._loop = loop
        self._lock = threading.Lock()
        self._is_over = self._is_ended = False

    def has_exited(self) -> bool:
        return bool(wait_until_readable([self.exit_descriptor], 0))

    def end(self) -> None:
        with self._lock:
            if not self._is_over:  # Or it would hit the next line.
                self._is_ended = True
                self._loop.process.end()

    def reap(self) -> str:
        try:
            answer = self._loop.channel.recv(16)
        except ConnectionError:
            answer = b""
        with self._lock:
            self._is_over = True
        if answer and not self._is_ended:
            return answer.decode().strip()
        if (status := self._loop.close()).isdecimal() and not self._is_ended:
            raise Refused(f"bash could not start a subshell (exit {status}). {ADVICE}")
        return status


class ShellSlot(SpawnSlot):
    _loop: _Loop | None = None
    _suits_a_loop: bool | None = None

    def run(self) -> None:
        try:
            super().run()
        finally:
            self._close_loop()

    def _close_loop(self) -> None:
        if self._loop and self._loop.is_alive:
            self._loop.close()

    def spawn(
        self, invocation: Invocation, detail: Detail, streams: Sequence[int], slots: Sequence[int]
    ) -> Run:
        bash, arguments = invocation
        code, _, *values = arguments[len(BASH) :]
        if self._suits_a_loop is None:
            self._suits_a_loop = not self.recipe.uses_stdin and suits_a_loop(code)
        are_quick = self._last_seconds is not None and self._last_seconds < _QUICK_SECONDS
        if (
            self._suits_a_loop
            and are_quick
            and detail == _USUAL
            and (request := request_for(values, *streams[1:]))
        ):
            # It has died, or our folder is gone.
            with contextlib.suppress(ConnectionError, FileNotFoundError):
                loop, surroundings = self._loop, (os.getcwd(), self.spawner.queue_variable(), slots)
                if not (loop and loop.is_alive and loop.surroundings == surroundings):
                    loop = self._start_loop((bash, loop_arguments(code, len(values))), slots, surroundings)
                loop.channel.sendall(request)
                return _Subshell(loop)
        self._close_loop()
        return super().spawn(invocation, detail, streams, slots)

    def _start_loop(self, invocation: Invocation, slots: Sequence[int], surroundings: object) -> _Loop:
        self._close_loop()
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.callback(ours.close)
            # Its own stderr is dropped, where bash would list the code of each subshell that a signal ends.
            process = self.spawner.spawn(
                invocation, _USUAL, [theirs.fileno(), self._nothing, self._nothing], slots
            )
            on_failure.pop_all()
        self._loop = _Loop(process, ours, surroundings)
        return self._loop
