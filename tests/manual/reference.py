"""Writes docs/commands.md from the commands' own help: python -m tests.manual.reference"""

import click

from teaqueue.cli.main import load, verbs
from tests.support.folder import ROOT

PAGE = ROOT / "docs/commands.md"
INTRODUCTION = """# Commands

| Exit code | Meaning |
|---|---|
| 0 | Fine, which includes a server or client that a signal stopped |
| 1 | Some lines failed (`run`, `wait`, `--exit-when-done`), nothing matched, or `status --check` has advice |
| 2 | Refused, with the cause and the fix |
| 130, 141, 143 | `run` was interrupted with lines left: by Ctrl-C, a closed pipe, or SIGTERM, SIGHUP or `stop` |

`TEAQUEUE_QUEUE` and `TEAQUEUE_HOST` stand in when neither `-q` nor `--host` is given, and `TEAQUEUE_TOKEN` for the
token file. Every command also takes `--help` and `--version`.
"""


def _sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=100, help_option_names=[])
    rows = [row for row in command.get_help(context).splitlines() if not row.startswith("  --version ")]
    yield (
        f"## {context.command_path}\n\n```text\n"
        + "\n".join(rows).removesuffix("\n\nOptions:").replace("Options:\n\n", "")
        + "\n```\n"
    )
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from _sections(command.get_command(context, child), child, context)


def text():
    commands = {
        "teaqueue-server": load("server", "server"),
        "teaqueue-client": load("client", "client"),
        "teaqueue": verbs,
    }
    return "\n".join(
        [
            INTRODUCTION,
            *(section for name, command in commands.items() for section in _sections(command, name)),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(text())
