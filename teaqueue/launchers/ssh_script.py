"""What is said to ssh, and to the shell on the other side."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from teaqueue.net.finding import join_host

READY = "teaqueue-launch: ready"
NOT_INSTALLED = 97
NO_FOLDER = 96

# The user's login shell, which may be fish or csh, sees only this. The script itself comes on stdin.
_BOOTSTRAP = """exec sh -c 'IFS= read -r script && eval "$(printf %b "$script")"'"""
_OPTIONS = {
    "BatchMode": "yes",  # Many hosts cannot share one terminal for their prompts.
    "ExitOnForwardFailure": "yes",
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "3",
    "ConnectTimeout": "10",
}


@dataclass(frozen=True)
class Remote:
    """How to start the client on each host."""

    client_flags: Sequence[str]
    worker: Sequence[str]
    clients: Sequence[str]  # Where teaqueue-client may be. The first that exists is used.
    folder: str
    folder_is_required: bool
    sent_worker: bytes | None = None
    ssh_options: Sequence[str] = ()

    def ssh_command(self, host: str, remote_port: int, server: tuple[str, int]) -> list[str]:
        options = [word for name, value in _OPTIONS.items() for word in ("-o", f"{name}={value}")]
        tunnel = f"127.0.0.1:{remote_port}:{join_host(*server)}"
        # ssh keeps the first value of an option, so the user's come first.
        return ["ssh", *self.ssh_options, "-T", *options, "-R", tunnel, "--", host, _BOOTSTRAP]

    def script(self, remote_port: int) -> str:
        steps = [
            'PATH="$PATH:$HOME/.local/bin"',
            f"for client in {shlex.join(self.clients)}; do",
            '    client=$(command -v "$client") && [ -x "$client" ] && break',
            "done",
            f'[ -x "$client" ] || exit {NOT_INSTALLED}',
            "case $client in /*) ;; *) client=$PWD/$client ;; esac",
            f"cd -- {shlex.quote(self.folder)} 2>/dev/null"
            + (f" || exit {NO_FOLDER}" if self.folder_is_required else ""),
        ]
        worker = shlex.join(self.worker)
        if self.sent_worker is not None:
            path = '"$sent"/' + shlex.quote(os.path.basename(self.worker[0]))
            octal = "".join(
                chr(byte) if byte < 128 and chr(byte).isalnum() else f"\\{byte:03o}"
                for byte in self.sent_worker
            )
            steps += [
                # Under the home folder, because /tmp is often mounted noexec.
                'sent=$(mktemp -d "$HOME/.teaqueue-worker.XXXXXX") || exit 2',
                """trap 'rm -rf "$sent"' EXIT; trap : HUP PIPE TERM""",
                f"printf '{octal}' > {path} && chmod +x {path} || exit 2",
            ]
            worker = f"{path} {shlex.join(self.worker[1:])}"
        flags = shlex.join(["--tethered", "--host", f"127.0.0.1:{remote_port}", *self.client_flags])
        return "\n".join([*steps, f"echo {shlex.quote(READY)} >&2", f'"$client" {flags} -- {worker}'])

    def first_input(self, remote_port: int, token: str) -> bytes:
        """The script as one line, then the token, which the client reads."""
        return os.fsencode(
            self.script(remote_port).replace("\\", "\\\\").replace("\n", "\\n") + f"\n{token}\n"
        )
