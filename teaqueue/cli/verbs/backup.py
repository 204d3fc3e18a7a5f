"""teaqueue backup."""

import contextlib
import itertools
import os
import time
from collections.abc import Sequence

import click

from teaqueue.api import backups
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.clicking import for_click
from teaqueue.cli.shared.flags import json_option, state_option
from teaqueue.cli.shared.output import tell, write_json, write_table, write_text
from teaqueue.cli.shared.queues import (
    host_option,
    open_queue,
    open_queues,
    queues_option,
    several_queues_options,
)
from teaqueue.cli.shared.syntax import FILE
from teaqueue.core.values import format_time, plural
from teaqueue.errors import Refused

_FOLDER = "backups"
_EXTENSION = ".jsonl"


def _find(name: str) -> str:
    places = (name, os.path.join(_FOLDER, name), os.path.join(_FOLDER, name + _EXTENSION))
    return next(filter(os.path.isfile, places), name)


@click.group("backup")
def command() -> None:
    """Create, list, restore and delete backups."""


@command.command()
@for_click
@syntax.argument("file", required=False, type=FILE)
@several_queues_options
@json_option
def create(file: str | None, paths: Sequence[str], hosts: Sequence[str], as_json: bool) -> None:
    """Save every line of one or more queues, in every state.

    FILE gets JSON Lines. By default it is a new file in backups/. Its name is printed.
    """
    if file is None:
        stem = os.path.join(_FOLDER, time.strftime("%Y-%m-%d_%H%M%S"))
        names = (f"{stem}{f'_{number}' if number else ''}{_EXTENSION}" for number in itertools.count())
        file = next(name for name in names if not os.path.exists(name))
    count = backups.create([queue.caller for queue in open_queues(paths, hosts)], file)
    if as_json:
        write_json([{"file": file, "count": count}])
    else:
        tell(f"Saved {plural(count)}.")
        write_text([file])


@command.command("list")
@for_click
@json_option
def list_backups(as_json: bool) -> None:
    """List the backups in backups/."""
    rows = []
    with contextlib.suppress(FileNotFoundError):
        for name in sorted(name for name in os.listdir(_FOLDER) if name.endswith(_EXTENSION)):
            found = os.stat(path := os.path.join(_FOLDER, name))
            rows.append({"file": path, "created": format_time(int(found.st_mtime)), "bytes": found.st_size})
    if as_json:
        write_json(rows)
    else:
        write_table(
            [[str(row["file"]), str(row["created"]), f"{row['bytes']:,} bytes"] for row in rows], range(2, 3)
        )


@command.command()
@for_click
@syntax.argument("file", type=FILE)
@queues_option("Only this queue. A backup of one queue can go to any.")
@host_option
@state_option("Only lines that had this state.")
@json_option
def restore(file: str, paths: Sequence[str], host: str | None, state: Sequence[str], as_json: bool) -> None:
    """Add what the backup has and its queues lack.

    Restoring twice adds nothing, and a line that has been done since is not added again.
    """
    saved = backups.load(_find(file))
    if host and not paths:
        paths = [os.path.basename(open_queue(None, host).status().queue)]
    for name in () if paths else saved:
        # A backup is only data, so it cannot choose a file elsewhere to be written to.
        if os.path.relpath(os.path.realpath(name)).startswith(os.pardir) or "/." in "/" + os.path.relpath(
            name
        ):
            raise Refused(
                f"the backup has {name}, which is hidden or outside this folder. To restore it there, name it with -q."
            )
    chosen = {name: backups.pick(saved, name, must_match=False) for name in paths or saved}
    for name, rows in chosen.items():
        if not host:
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        count = backups.restore(open_queue(name, host).caller, rows, state)
        if as_json:
            write_json([{"queue": name, "count": count}])
        else:
            tell(f"Restored {plural(count)} to {name}.")


@command.command()
@for_click
@syntax.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE...")
def delete(files: Sequence[str]) -> None:
    """Delete backups. Any other file is refused."""
    paths = list(map(_find, files))
    for path in paths:
        if not backups.load(path) and not path.endswith(_EXTENSION):
            raise Refused(f"{path} is not a teaqueue backup, so it was not deleted.")
    for path in paths:
        os.unlink(path)
