"""Keeping a client running on each of some hosts, through ssh."""

import contextlib
import functools
import os
import shlex
import tempfile
import threading
import time
from collections.abc import Callable, Sequence

from teaqueue.api.queue import Queue
from teaqueue.client.processes.sessions import KILL_AFTER_SECONDS
from teaqueue.errors import Say, TeaqueueError, explain
from teaqueue.launchers.ssh_command import SshCommands
from teaqueue.launchers.ssh_connection import NO_TUNNEL, Connection
from teaqueue.launchers.ssh_script import NO_FOLDER, NOT_INSTALLED, Remote
from teaqueue.net.finding import Target, connect

_SSH_FAILED = 255
_FIRST_TRIES = 3
_LONGEST_PAUSE = 15.0
_LONGEST_TMPDIR = 50  # The path of a socket has room for 104 bytes, and ssh adds 17 to ours.

Write = Callable[[int, bytes], None]


def server_address(target: Target) -> tuple[str, int]:
    link = connect(target)
    with contextlib.closing(link.channel):
        host, port = link.channel.socket.getpeername()[:2]
    return host, port


class Fleet:
    def __init__(
        self,
        target: Target,
        remote: Remote,
        ssh_options: Sequence[str],
        token: str,
        grace: float,
        say: Say,
        write: Write,
    ) -> None:
        self._target = target
        self._remote = remote
        self._ssh_options = ssh_options
        self._token = token
        self._patience = grace + 2 * KILL_AFTER_SECONDS
        self._say = say
        self._write = write
        self._server = server_address(target)
        self._stopping = threading.Event()
        self._write_lock = threading.Lock()
        self._codes: list[int] = []
        self._output_error: OSError | None = None

    def stop(self) -> None:
        self._stopping.set()

    def run(self, hosts: Sequence[str]) -> int:
        """Returns the highest exit code of any host. If our output fails, all stop, and that is raised."""
        keepers = [
            threading.Thread(target=lambda name: self._codes.append(self._keep(name)), args=[host])
            for host in hosts
        ]
        for keeper in keepers:
            keeper.start()
        for keeper in keepers:
            while keeper.is_alive():
                keeper.join(0.25)  # Waking lets Python handle a signal that another thread took.
        if self._output_error:
            raise self._output_error
        return max(self._codes) if len(self._codes) == len(hosts) else 2

    def _keep(self, host: str) -> int:
        failures, has_worked = 0, False
        while not self._stopping.is_set():
            with contextlib.suppress(TeaqueueError):  # After a restart it may have another port.
                self._server = server_address(self._target) if failures else self._server
            try:
                started, (code, was_ready) = time.monotonic(), self._connect(host)
            except OSError as error:
                self._say("warning", f"Cannot run ssh for {host} ({explain(error)}).")
                return 2
            has_worked |= was_ready
            if self._stopping.is_set():
                break
            may_be_drained = was_ready and code in (0, 1) and "--exit-when-done" in self._remote.client_flags
            if may_be_drained and not self._has_work_to_serve():  # A signal ends a client with 0 too.
                self._stopping.wait(1)  # The others get a moment to leave. One that is cut off never would.
                self.stop()
                return code
            failures = 1 if time.monotonic() - started > 60 else failures + 1
            if reason := self._reason_to_give_up(host, code, has_worked or failures < _FIRST_TRIES):
                self._say("warning", reason)
                return 2
            if has_worked and (was_ready or failures == 1):
                self._say("warning", f"Lost {host}. Reconnecting.")
            self._stopping.wait(min(_LONGEST_PAUSE, 0.25 * 2 ** min(failures, 10)))
        return 0

    def _has_work_to_serve(self) -> bool:
        with contextlib.suppress(TeaqueueError):
            status = Queue(self._target.queue, host=self._target.host).status()
            return status.server and any((status.waiting, status.delayed, status.running))
        return False

    def _reason_to_give_up(self, host: str, code: int, may_retry: bool) -> str | None:
        if code == NOT_INSTALLED:
            return (
                f"{host} has no teaqueue-client. Install teaqueue there, for example with `pipx install` on a copy "
                "of its source, or say where it is with --client PATH."
            )
        if code == NO_FOLDER:
            return f"{host} has no folder {self._remote.folder}. Create it, or change --workdir."
        if code == 2:
            return f"The client on {host} was refused, for the reason above."
        if code == NO_TUNNEL and not may_retry:
            return f"{host} allows no tunnel back to the server. Its sshd needs AllowTcpForwarding."
        if not may_retry:
            cause = "cannot be reached" if code == _SSH_FAILED else f"ended with status {code}"
            check = shlex.join(["ssh", *self._ssh_options, host, "true"])
            return f"{host} {cause}. Check that `{check}` works without a prompt."
        return None

    def _connect(self, host: str) -> tuple[int, bool]:
        """One connection. Returns its exit code, and whether it got as far as the client."""
        parent = None if len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR else "/tmp"
        with tempfile.TemporaryDirectory(prefix="teaqueue-", dir=parent) as folder:
            ssh = SshCommands(host, self._ssh_options, os.path.join(folder, "ssh"))
            connection = Connection(ssh, self._stopping, functools.partial(self._label, host))
            code = connection.run(self._remote, self._server, self._token, self._patience)
        return code, connection.has_started_client

    def _label(self, host: str, descriptor: int, line: bytes) -> None:
        try:
            with self._write_lock:
                self._write(descriptor, b"%s: %s\n" % (host.encode(), line))
        except OSError as error:
            self._output_error = error
            self.stop()
