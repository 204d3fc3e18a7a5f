"""The three entry points. Every refusal ends here as a message and exit code 2."""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import click

from teaqueue.cli.shared import exit_codes
from teaqueue.cli.shared.flags import version_option
from teaqueue.cli.shared.output import tell
from teaqueue.client.shortage import shortage_behind
from teaqueue.errors import TeaqueueError, explain

# Each verb's module. One that has several verbs names its commands after them.
VERBS = {
    "run": "run",
    "add": "add",
    "status": "status",
    "list": "listing",
    **dict.fromkeys(["cancel", "retry", "redo", "front"], "change"),
    **dict.fromkeys(["pause", "resume", "stop", "wait", "tidy"], "control"),
    "jobs": "jobs",
    "history": "history",
    "results": "results",
    "tail": "tail",
    "events": "events",
    "top": "top",
    "web": "web",
    "backup": "backup",
    "launch": "launch",
    "token": "token",
}


def _noting_a_closed_pipe(invoke: Callable[[click.Context], Any], context: click.Context) -> Any:
    """One that the command did not expect has cut its work short. click would make it exit 1."""
    try:
        return invoke(context)
    except BrokenPipeError:
        return exit_codes.PIPE_CLOSED


def _with_help(command: click.Command, name: str) -> click.Command:
    if "-h" in sys.argv or "--help" in sys.argv:
        from teaqueue.cli.shared.help import arrange_help

        arrange_help(command, name)
    return command


@functools.cache
def load(module: str, verb: str) -> click.Command:
    found = importlib.import_module(f"teaqueue.cli.verbs.{module}")
    command: click.Command = getattr(found, "command", None) or getattr(found, verb)
    command.invoke = functools.partial(_noting_a_closed_pipe, command.invoke)  # type: ignore[method-assign]
    return _with_help(version_option(command), verb)


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load(VERBS[cmd_name], cmd_name) if cmd_name in VERBS else None


@click.group(cls=_Verbs)
@version_option
def verbs() -> None:
    """A work queue that is a text file.

    \b
      find . -name '*.webm' > queue.txt
      teaqueue run -j4 ./transcode.sh

    To work from several hosts, see teaqueue-server and teaqueue-client.
    """


def _explain_usage(error: click.UsageError, name: str) -> str:
    command = error.ctx.command_path if error.ctx else name
    if isinstance(error, click.NoSuchOption) and command in ("teaqueue run", "teaqueue-client"):
        from teaqueue.cli.habits.flags import way_instead_of

        if way := way_instead_of(error.option_name):
            return way
    message = error.format_message()
    return f"{message}{'' if message.endswith(('.', '?', '?)')) else '.'} See: {command} --help"


def _exit_code(command: Callable[[], click.Command], name: str) -> int:
    try:
        code = command().main(
            prog_name=name, standalone_mode=False, help_option_names=["-h", "--help"], max_content_width=100
        )
        return code if isinstance(code, int) else exit_codes.FINE
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.UsageError as error:
        tell(_explain_usage(error, name))
    except click.ClickException as error:
        tell(error.format_message())
    except TeaqueueError as error:
        tell(str(error))
    except (click.Abort, KeyboardInterrupt):
        return exit_codes.INTERRUPTED
    except OSError as error:
        tell(explain(error))
    except Exception as error:
        if not (reason := shortage_behind(error)):
            raise
        tell(reason)
    return exit_codes.REFUSED


def _main(command: Callable[[], click.Command], name: str) -> NoReturn:
    # Fill any of stdin, stdout and stderr that is closed, or the next file opened would get a worker's output.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    code = _exit_code(command, name)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # A normal exit would free a million lines one by one. All is on disk already.


def teaqueue() -> NoReturn:
    _main(lambda: _with_help(verbs, "teaqueue"), "teaqueue")


def server() -> NoReturn:
    _main(lambda: load("server", "server"), "teaqueue-server")


def client() -> NoReturn:
    _main(lambda: load("client", "client"), "teaqueue-client")
