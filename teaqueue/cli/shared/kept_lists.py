"""Where piped lists are kept, and pointing a verb that names no queue at those of this folder."""

import contextlib
import os
from collections.abc import Iterator

from teaqueue import system
from teaqueue.cli.shared.output import tell
from teaqueue.net.finding import running_address
from teaqueue.storage.paths import DEFAULT_QUEUE, LISTS_FOLDER, Paths

LIST_NAME = "list.txt"
ORIGIN_NAME = "origin"  # A file beside the list, which names the folder that it was started in.
_MOST_NAMED = 3


def shelf() -> str:
    return os.path.realpath(os.path.join(os.path.dirname(system.user_folder("state")), LISTS_FOLDER))


def _started_here() -> Iterator[tuple[float, str]]:
    """When each was started, and its queue file."""
    with contextlib.suppress(OSError), os.scandir(shelf()) as entries:
        for entry in entries:
            with contextlib.suppress(OSError), open(os.path.join(entry, ORIGIN_NAME), "rb") as origin:
                if not entry.is_symlink() and origin.read() == os.getcwdb():
                    yield os.fstat(origin.fileno()).st_mtime, os.path.join(entry, LIST_NAME)


def point_at_lists() -> None:
    """Beside a queue.txt, only a list that is running is likely to be what was meant."""
    if os.getenv("TEAQUEUE_QUEUE") or os.getenv("TEAQUEUE_HOST"):
        return
    lists = [Paths(path) for _, path in sorted(_started_here(), reverse=True)]
    running = [paths for paths in lists if running_address(paths)]
    for paths in (running or ([] if os.path.lexists(DEFAULT_QUEUE) else lists))[:_MOST_NAMED]:
        state = "is running" if running else "is unfinished"
        tell(f"A list from a pipe or ::: {state} in this folder. For that one, add:{paths.flags}")
