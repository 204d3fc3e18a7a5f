"""Where the lines of a server or a run come from: a queue file, stdin or `:::`."""

import os
import stat
from collections.abc import Sequence

from teaqueue.cli.lists.origin import Origin
from teaqueue.cli.shared import serving
from teaqueue.cli.shared.queues import STDIN
from teaqueue.errors import Refused
from teaqueue.storage.paths import LISTS_FOLDER, Paths

_VALUES = ":::"
_OTHER_FORMS = {
    "::::": "Name the file with -q, or write its lines after :::.",
    ":::+": "To pair lists, make them the columns of a table: paste a b | teaqueue run --colsep tab …",
}


def split_values(words: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The worker's own words, and each list that follows a `:::`."""
    parts: list[list[str]] = [[]]
    for word in words:
        if word == _VALUES:
            parts.append([])
        elif word in ("::::", "::::+", ":::+"):
            raise Refused(f"there is no {word}, only :::. {_OTHER_FORMS[':::+' if '+' in word else word]}")
        else:
            parts[-1].append(word)
    if not all(parts[1:]):
        raise Refused(
            "a ::: has no value after it, so there is no combination. Give it one, or leave it out."
        )
    return parts[0], parts[1:]


def is_piped(paths: Paths) -> bool:
    """Whether stdin is the list, when nobody has named a queue."""
    if stat.S_ISCHR(os.fstat(0).st_mode):  # A terminal, or /dev/null.
        return False
    from teaqueue.cli.lists.stdin import carries_a_list

    if (is_list := carries_a_list()) and os.path.lexists(paths.queue):
        raise Refused(
            f"a list is piped in, and there is also {paths.shown}. "
            f"Say which to run: -q - for the pipe, or -q {paths.argument} for the file."
        )
    return is_list


def origin_of(
    path: str | None, rerun: str, null: bool, worker: Sequence[str] = (), lists: Sequence[Sequence[str]] = ()
) -> Origin:
    if lists and path is not None:
        raise Refused(
            "the lines come from ::: or from -q, not both. Leave one out, or add --literal if ::: is an argument."
        )
    if null and path != STDIN:
        raise Refused("-0 is for a list on stdin. Pipe one in and name the queue -, or leave -0 out.")
    if lists or path == STDIN:
        from teaqueue.cli.lists.sources import Combinations, Stdin
        from teaqueue.cli.lists.temporary import ArrivingList

        return ArrivingList(Combinations(lists) if lists else Stdin(null), worker)
    paths = serving.paths_from(path)
    if os.path.dirname(paths.folder).endswith(LISTS_FOLDER):
        from teaqueue.cli.lists.shelf import ListFolder
        from teaqueue.cli.lists.temporary import KeptList

        if folder := ListFolder.of(paths):
            return KeptList(folder, rerun)
    return Origin(paths, rerun)
