"""All commands as click has them: for help, completion, and whatever `Command.read` leaves to it."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import click

from teaqueue import __version__
from teaqueue.cli.shared import exit_codes
from teaqueue.cli.shared.clicking import click_command
from teaqueue.cli.shared.output import tell
from teaqueue.cli.shared.syntax import Command
from teaqueue.cli.verbs import VERBS, find

version_option = click.version_option(__version__, message="teaqueue %(version)s")


def _noting_a_closed_pipe(invoke: Callable[[click.Context], Any], context: click.Context) -> Any:
    """click would make it exit 1."""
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
    command = click_command(found) if isinstance(found := find(module, verb), Command) else found
    assert isinstance(command, click.Command)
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


def run(program: str) -> object:
    """Returns what the command did, or the exit code for a mistake."""
    verb = program.removeprefix("teaqueue-")
    command = _with_help(verbs, program) if verb == program else load(verb, verb)
    try:
        return command.main(
            prog_name=program,
            standalone_mode=False,
            help_option_names=["-h", "--help"],
            max_content_width=100,
        )
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.UsageError as error:
        tell(_explain_usage(error, program))
    except click.ClickException as error:
        tell(error.format_message())
    except click.Abort:
        return exit_codes.INTERRUPTED
    return exit_codes.REFUSED
