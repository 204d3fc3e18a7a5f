"""What is said to ssh, so that the user's configuration logs us in and does nothing else.

The tunnel is added to the open connection through its control socket. On the command line it would share the fate
of the configuration's own forwardings: ssh either clears all of them, or fails if any fails.
"""

import os
import subprocess
from collections.abc import Mapping, Sequence

from teaqueue.net.finding import join_host

REMOTE_PORTS = range(20000, 32768)  # Below those that Linux hands out itself.

# The user's login shell, which may be fish or csh, sees only this. The script itself comes on stdin.
_BOOTSTRAP = """exec sh -c 'IFS= read -r script && eval "$(printf %b "$script")"'"""
_DEFAULTS = {
    "BatchMode": "yes",  # Many hosts cannot share one terminal for their prompts.
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "3",
    "ConnectTimeout": "10",
}
_FORCED = {"ClearAllForwardings": "yes", "ControlPersist": "no", "PermitLocalCommand": "no"}
# An older ssh refuses these names, so they are given only to one that has them in its configuration.
_FORCED_IF_KNOWN = {
    "RemoteCommand": "none",
    "SessionType": "default",
    "StdinNull": "no",
    "ForkAfterAuthentication": "no",
}
_ANSWER_SECONDS = 20


class SshCommands:
    """For one connection to one host."""

    def __init__(self, host: str, user_options: Sequence[str], own_socket: str) -> None:
        self._host = host
        self._user_options = user_options
        self._socket = own_socket
        self._forced = _FORCED | {"ControlMaster": "yes"}
        self.is_shared = False

    def read_configuration(self) -> None:
        """If the user has a connection open, we join it, since a new one may need a password or a second factor."""
        shown = run_briefly(["ssh", *self._user_options, "-G", "--", self._host]).stdout
        settings = dict(row.partition(" ")[::2] for row in os.fsdecode(shown).splitlines())
        self._forced |= {name: value for name, value in _FORCED_IF_KNOWN.items() if name.lower() in settings}
        if (theirs := settings.get("controlpath")) and not run_briefly(
            self._control(theirs, "check")
        ).returncode:
            self._socket, self._forced["ControlMaster"], self.is_shared = theirs, "no", True

    def session(self) -> list[str]:
        # ssh keeps the first value of an option.
        options = [*_words(self._forced), *self._user_options, *_words(_DEFAULTS)]
        return ["ssh", "-T", *options, *_socket_option(self._socket), "--", self._host, _BOOTSTRAP]

    def tunnel(self, action: str, remote_port: int, server: tuple[str, int]) -> list[str]:
        """`action` is forward or cancel."""
        return self._control(self._socket, action, "-R", f"127.0.0.1:{remote_port}:{join_host(*server)}")

    def _control(self, socket: str, *action: str) -> list[str]:
        return ["ssh", "-F", os.devnull, *_socket_option(socket), "-O", *action, "--", self._host]


def _words(options: Mapping[str, str]) -> list[str]:
    return [f"-o{name}={value}" for name, value in options.items()]


def _socket_option(path: str) -> list[str]:
    return ["-S", path.replace("%", "%%")]


def run_briefly(command: Sequence[str]) -> "subprocess.CompletedProcess[bytes]":
    """For those that end at once. A session of its own keeps Ctrl-C from cutting a clean-up short."""
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_SECONDS,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 255, b"", b"no answer")
