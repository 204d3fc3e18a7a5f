"""One connection to one host: its tunnel, its client, and what that prints."""

import contextlib
import os
import random
import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import IO

from teaqueue.launchers.ssh_command import REMOTE_PORTS, SshCommands, run_briefly
from teaqueue.launchers.ssh_script import READY, Remote
from teaqueue.net.waker import wait_until_readable

NO_TUNNEL = 95  # In place of an exit code.
_PORT_TRIES = 3
_LINE_BYTES = 1024 * 1024
_LOOK_SECONDS = 0.05


class Connection:
    def __init__(
        self, ssh: SshCommands, stopping: threading.Event, relay: Callable[[int, bytes], None]
    ) -> None:
        """`relay` gets 1 or 2, and each line that is printed there."""
        self.has_started_client = False
        self._ssh = ssh
        self._stopping = stopping
        self._relay = relay
        self._is_ready = threading.Event()

    def run(self, remote: Remote, server: tuple[str, int], token: str, patience: float) -> int:
        """Until the client ends, or for so long after it is told to stop. Returns the exit code."""
        self._ssh.read_configuration()
        pipe, port = subprocess.PIPE, None
        # A session of its own keeps Ctrl-C from ending the tunnel before the client has handed its lines back.
        with subprocess.Popen(
            self._ssh.session(), stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        ) as process:
            assert process.stdin and process.stdout and process.stderr
            readers = [
                threading.Thread(target=self._read, args=(process, stream, descriptor), daemon=True)
                for stream, descriptor in ((process.stdout, 1), (process.stderr, 2))
            ]
            for reader in readers:
                reader.start()
            with contextlib.suppress(OSError), process.stdin:  # Closing it is what stops the client.
                _send(process.stdin, remote.script_as_line())
                if self._wait(process, self._is_ready) and (port := self._open_tunnel(server)):
                    _send(process.stdin, f"{port}\n{token}")
                    self.has_started_client = True
                    self._wait(process, self._stopping)
            try:
                process.wait(patience if self._is_ready.is_set() else 0.5)
            except subprocess.TimeoutExpired:
                process.terminate()
                process.wait()
            for reader in readers:
                reader.join()
        if port and self._ssh.is_shared:
            run_briefly(self._ssh.tunnel("cancel", port, server))
        return NO_TUNNEL if self._is_ready.is_set() and not port else process.returncode

    def _wait(self, process: "subprocess.Popen[bytes]", event: threading.Event) -> bool:
        """Whether it came before the end."""
        while process.poll() is None and not self._stopping.is_set():
            if event.wait(2 * _LOOK_SECONDS):
                return True
        return False

    def _open_tunnel(self, server: tuple[str, int]) -> int | None:
        """The host does not say whether a port is taken, or whether it allows no tunnel at all."""
        ports = random.sample(REMOTE_PORTS, _PORT_TRIES)
        return next(
            (port for port in ports if not run_briefly(self._ssh.tunnel("forward", port, server)).returncode),
            None,
        )

    def _read(self, process: "subprocess.Popen[bytes]", stream: IO[bytes], descriptor: int) -> None:
        lines = _lines(stream.fileno(), lambda: process.returncode is not None)
        for line in lines:
            # An rc file may have printed something with no newline.
            before, is_marker, _ = line.partition(READY.encode())
            if before or not is_marker:
                self._relay(descriptor, before)
            if is_marker:
                self._is_ready.set()
                break
        for line in lines:
            self._relay(descriptor, line)


def _send(stdin: IO[bytes], text: str) -> None:
    stdin.write(os.fsencode(text + "\n"))
    stdin.flush()


def _lines(pipe: int, has_ssh_ended: Callable[[], bool]) -> Iterator[bytes]:
    """The pipe may never close, since a connection that outlives ssh, such as a jump host's, can hold it open."""
    rest = b""
    while True:
        is_last_look = has_ssh_ended()
        if wait_until_readable([pipe], _LOOK_SECONDS if is_last_look else 10 * _LOOK_SECONDS):
            if not (data := os.read(pipe, 65536)):
                break
            *whole, rest = (rest + data).split(b"\n")
            yield from whole
            if len(rest) >= _LINE_BYTES:
                yield rest
                rest = b""
        elif is_last_look:
            break
    if rest:
        yield rest
