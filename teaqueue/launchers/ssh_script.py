"""What is said to the shell on the other side."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

READY = "teaqueue-launch: ready"
NOT_INSTALLED = 97
NO_FOLDER = 96


@dataclass(frozen=True)
class Sent:
    """A file that --send takes along."""

    name: str
    content: bytes
    function: str | None = None  # The one in it that --call names. With none, the file is the worker.


@dataclass(frozen=True)
class Remote:
    """How to start the client on each host."""

    client_flags: Sequence[str]
    worker: Sequence[str]
    clients: Sequence[str]  # Where teaqueue-client may be. The first that exists is used.
    folder: str
    folder_is_required: bool
    sent: Sent | None = None

    def script(self) -> str:
        """It says that it is ready, and then reads the tunnel's port. The client reads the token after that."""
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
        flags, worker = shlex.join(self.client_flags), shlex.join(self.worker)
        if self.sent:
            path = '"$sent"/' + shlex.quote(self.sent.name)
            octal = "".join(
                chr(byte) if byte < 128 and chr(byte).isalnum() else f"\\{byte:03o}"
                for byte in self.sent.content
            )
            steps += [
                # Under the home folder, because /tmp is often mounted noexec.
                'sent=$(mktemp -d "$HOME/.teaqueue-worker.XXXXXX") || exit 2',
                """trap 'rm -rf "$sent"' EXIT; trap : HUP PIPE TERM""",
                f"printf '{octal}' > {path} && chmod +x {path} || exit 2",
            ]
            if self.sent.function:
                flags += f" --call {path}:{shlex.quote(self.sent.function)}"  # The last --call counts.
            else:
                worker = f"{path} {shlex.join(self.worker[1:])}"
        steps += [
            f"echo {shlex.quote(READY)}; echo {shlex.quote(READY)} >&2",
            "read -r port || exit 2",
            f'"$client" --tethered --host "127.0.0.1:$port" {flags} -- {worker}',
        ]
        return "\n".join(steps)

    def script_as_line(self) -> str:
        return self.script().replace("\\", "\\\\").replace("\n", "\\n")
