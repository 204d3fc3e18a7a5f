"""GNU parallel's -q quotes the command. Here it names the queue, and a script taken for one would be emptied."""

import os
from collections.abc import Sequence

from teaqueue.api.options import ServerOptions
from teaqueue.client.commands.lookup import first_line, which
from teaqueue.errors import Refused
from teaqueue.storage.paths import Paths

_ABOUT_THE_FLAG = "-q names the queue here, and no flag is needed to quote a worker's words."
_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".pl", ".rb")


def _is_program(paths: Paths, worker: Sequence[str]) -> bool:
    """Being executable is not enough, since on some file systems every file is."""
    if not (os.path.isfile(paths.queue) and os.access(paths.queue, os.X_OK)):
        return False
    if first_line(paths.queue).startswith((b"#!", b"\x7fELF")):
        return True
    return bool(worker) and (
        paths.name.endswith(_SCRIPT_SUFFIXES)
        or os.path.realpath(which(worker[0]) or worker[0]) == os.path.realpath(paths.queue)
    )


def refuse_program_as_queue(paths: Paths, options: ServerOptions, worker: Sequence[str]) -> None:
    """For a queue that has never been served."""
    if not options.no_rewrite and _is_program(paths, worker):
        advice = f"{_ABOUT_THE_FLAG} To run it, leave out -q." if worker else "Name the list instead."
        raise Refused(
            f"{paths.shown} is a program, and as the queue it would lose each line that is done. {advice} "
            "If its lines are the work, add --no-rewrite."
        )


def refuse_flag_for_quoting(paths: Paths) -> None:
    """For a queue that -q names, that has never been served, and that this command would not create."""
    if os.path.lexists(paths.queue):
        return
    if paths.shown == "0":
        raise Refused(f"the queue 0 does not exist. {_ABOUT_THE_FLAG} For -q0, write -0.")
    if which(paths.shown):
        raise Refused(
            f"the queue {paths.shown} does not exist. {_ABOUT_THE_FLAG} To run {paths.shown}, leave out -q."
        )
