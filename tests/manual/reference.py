"""Writes docs/commands.md and the table of line options: python -m tests.manual.reference"""

import re

import click

from teaqueue.cli.shared.help import group_flags
from teaqueue.cli.tree import load, verbs
from teaqueue.core.kinds import LABELS, SWITCH
from teaqueue.core.options import LineOptions
from tests.support.folder import ROOT

PAGE = ROOT / "docs/commands.md"
OPTIONS_PAGE = ROOT / "docs/line-options.md"
INTRODUCTION = """# Commands

| Exit code | Meaning |
|---|---|
| 0 | Fine, which includes a server or client that a signal stopped |
| 1 | Some lines failed (`run`, `wait`, `--exit-when-done`), nothing matched, or `status --check` has advice |
| 2 | Refused, with the cause and the fix |
| 130, 143 | `run` was interrupted with lines left: by Ctrl-C, or by SIGTERM, SIGHUP or `stop` |
| 141 | A closed pipe ended a client, `launch ssh`, `web`, or `run` with lines left. Other commands keep their code |

`TEAQUEUE_QUEUE` and `TEAQUEUE_HOST` stand in when neither `-q` nor `--host` is given, and `TEAQUEUE_TOKEN` for the
token file. Every command also takes `--help`, `-h` for one screen of it, and `--version`.
"""


def _sections(command, name, parent=None):
    group_flags(command, name.removeprefix("teaqueue-"))
    context = click.Context(command, parent, name, terminal_width=100, help_option_names=[])
    rows = [row for row in command.get_help(context).splitlines() if not row.startswith("  --version ")]
    yield (
        f"## {context.command_path}\n\n```text\n"
        + "\n".join(rows)
        .removesuffix("\n\nOptions:")
        .removesuffix("\n\nOther:")
        .replace("Options:\n\n", "")
        .replace("Other:\n\n", "")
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


def _option_row(name, option):
    word = name + {SWITCH: "", LABELS: f".{option.kind.metavar}"}.get(option.kind, f"={option.kind.metavar}")
    meaning = re.sub(r" +\[default: (.*)\]", r" The default is \1", option.help).removesuffix(".")
    return f"| `{word}` | {meaning} |\n"


def options_text():
    rows = "".join(_option_row(name, option) for name, option in LineOptions.declared().items())
    table = r"(\| Option \| Meaning \|\n.*\n)(?:\|.*\n)*"
    return re.sub(table, lambda match: match[1] + rows, OPTIONS_PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(text())
    OPTIONS_PAGE.write_text(options_text())
