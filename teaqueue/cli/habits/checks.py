"""When to look for each habit. A check is imported only by a command that could fail it."""

import os
import re
from collections.abc import Sequence

from teaqueue.api.options import ProgramOptions, ServerOptions
from teaqueue.cli.lists.origin import Origin
from teaqueue.cli.shared.feeding import about_automatic_batches
from teaqueue.cli.shared.queues import STDIN
from teaqueue.client.commands.command import Command
from teaqueue.core.columns import PLAIN
from teaqueue.errors import Refused, Say
from teaqueue.storage.paths import Paths

_NAME_IN_BRACES = r"(?<!\$)\{([^\W\d][^{}]*?)(?://|/\.|/|\.)?\}"
_SIGNS_FOR_A_SHELL = frozenset(";|&<>$*'")


def check_queue(
    paths: Paths, options: ServerOptions, worker: Sequence[str] = (), must_exist: bool = False
) -> None:
    """Before the worker is looked for, since with these habits its first word is not the program."""
    is_odd = os.access(paths.queue, os.X_OK) or (must_exist and not os.path.lexists(paths.queue))
    if is_odd and paths.shown != STDIN and not os.path.exists(paths.in_state("format")):
        from teaqueue.cli.habits.program_as_queue import refuse_flag_for_quoting, refuse_program_as_queue

        refuse_program_as_queue(paths, options, worker)
        if must_exist:
            refuse_flag_for_quoting(paths)


def check_switches(worker: Sequence[str], has_header: bool, trims: bool) -> None:
    first = worker[0] if worker else ""
    if (has_header and first == ":") or (trims and first in ("n", "l", "r", "lr", "rl")):
        from teaqueue.cli.habits.flags import value_for_a_switch

        raise value_for_a_switch("--header" if first == ":" else "--trim", first)


def check_order(client: ProgramOptions, server: ServerOptions) -> None:
    """GNU parallel prints as well, so whoever gives both expects to find the output behind `>`."""
    if client.keep_order and server.results not in (None, "none"):
        raise Refused(
            "with --results nothing is printed, so -k has nothing to order. Leave out -k, and afterwards "
            "print all in order with: teaqueue results"
        )


def check_command(command: Command, origin: Origin, options: ServerOptions, say: Say) -> None:
    style = command.style
    if style.stream or style.split or not command.words:
        return
    if not (style.literal or style.json or options.value_lists or options.was_given("header")):
        _check_names(command, origin, options)
    if options.colsep and not options.header:
        _check_padding(origin, options.colsep, say)
    if origin.is_named or style.shell:
        return
    if not style.literal and _SIGNS_FOR_A_SHELL.intersection("".join(command.words[1:])):
        from teaqueue.cli.habits.shell_words import check_shell_words

        check_shell_words(command.words, say)
    is_fed_script = command.words[0].startswith(".") and not options.value_lists
    if not is_fed_script and _has_no_placeholder(command, options):
        if not options.value_lists:
            from teaqueue.cli.habits.lines_on_stdin import check_lines_on_stdin

            check_lines_on_stdin(command, origin.first_lines, say)
        if style.max_args == 0:
            say("info", about_automatic_batches(command))


def _has_no_placeholder(command: Command, options: ServerOptions) -> bool:
    if options.header or options.colsep or options.value_lists:  # The columns are not known yet.
        return not re.search(r"\{[^%]*\}", "".join(command.words))
    return command.recipe(PLAIN).uses_stdin


def _check_padding(origin: Origin, separator: str, say: Say) -> None:
    rows, between = b"\n".join(origin.first_lines()), os.fsencode(separator)
    if between != b" " and (b" " + between in rows or between + b" " in rows):
        say("info", "Spaces around a field are kept. GNU parallel would strip them.")


def _check_names(command: Command, origin: Origin, options: ServerOptions) -> None:
    words = " ".join(command.words).replace("{}", " ")
    if "{" in words and (names := re.findall(_NAME_IN_BRACES, words)):
        from teaqueue.cli.habits.missing_header import column_among, missing_header

        column = column_among(names, origin.first_lines(), options.colsep or None)
        # A queue file may remember --header.
        if column and not (origin.is_named and origin.preview(options)[0].names):
            raise missing_header(column)
