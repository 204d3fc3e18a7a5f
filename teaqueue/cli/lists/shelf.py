"""The folders in which lists are kept until they are done: one for each run, in the user's state folder.

A folder is named for its command and a random word. A symlink with only the first part leads to the latest.
"""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Sequence
from typing import Self

from xxhash import xxh3_64_hexdigest

from teaqueue.api.listing import list_request
from teaqueue.api.queue import Queue
from teaqueue.cli.shared.kept_lists import LIST_NAME, ORIGIN_NAME, shelf
from teaqueue.core.joined import join_lines
from teaqueue.errors import Refused, explain
from teaqueue.net.finding import running_address
from teaqueue.storage.blocks import key_batches
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

_PARTIAL = "partial"  # This file is there for as long as the queue has not had the whole list.
_EARLIER = "earlier.txt"  # What the runs that this one resumed had done.
_KEPT_SECONDS = 30 * 86400


def name_for(command: Sequence[str]) -> str:
    """The same for the same command in the same folder."""
    return xxh3_64_hexdigest(os.fsencode("\0".join([os.getcwd(), *command])))


def entries_in(log: str) -> Counter[bytes]:
    keys = Counter[bytes]()
    with contextlib.suppress(FileNotFoundError):
        reader = Disk().open(log)
        for batch in key_batches(reader, 0, reader.stamp().size, trim=False):
            keys.update(batch)
    return keys


class ListFolder:
    def __init__(self, path: str) -> None:
        self.paths = Paths(os.path.join(path, LIST_NAME))
        self._link = self.paths.folder.rpartition("-")[0]

    @classmethod
    def of(cls, paths: Paths) -> Self | None:
        is_ours = paths.name == LIST_NAME and os.path.dirname(paths.folder) == shelf()
        return cls(paths.folder) if is_ours else None

    @classmethod
    def latest(cls, name: str) -> Self | None:
        link = os.path.join(shelf(), name)
        return cls(os.path.realpath(link)) if os.path.exists(os.path.join(link, LIST_NAME)) else None

    @classmethod
    def create(cls, name: str, earlier: Counter[bytes]) -> Self:
        folder = cls(os.path.join(shelf(), f"{name}-{os.urandom(4).hex()}"))
        try:
            os.makedirs(folder.paths.folder, mode=0o700)
            folder.note_whether_whole(False)
            Disk().append(folder._file(ORIGIN_NAME), os.getcwdb(), sync=False)
            if earlier:
                Disk().create(folder._file(_EARLIER), [join_lines(earlier.elements())])
        except OSError as error:
            raise Refused(
                f"cannot keep the list ({explain(error)}). Set XDG_STATE_HOME to a folder that you can write."
            ) from None
        return folder

    def _file(self, name: str) -> str:
        return os.path.join(self.paths.folder, name)

    @property
    def is_whole(self) -> bool:
        return not os.path.exists(self._file(_PARTIAL))

    def note_whether_whole(self, is_whole: bool) -> None:
        if is_whole:
            Disk().remove(self._file(_PARTIAL))
        else:
            Disk().append(self._file(_PARTIAL), b"", sync=False)

    def finished(self) -> Counter[bytes]:
        """What this run, and those that it resumed, have done."""
        keys = Counter[bytes]()
        with Queue(self.paths.queue) as queue:
            if queue.status().server:
                raise Refused(
                    f"that run is still going. Wait for it, or stop it first: teaqueue stop{self.paths.flags}"
                )
            for page in queue.caller.pages(list_request("done")):
                keys.update(page.lines())
        keys.update(entries_in(self._file(_EARLIER)))
        return keys

    def become_latest(self) -> None:
        os.symlink(os.path.basename(self.paths.folder), fresh := self._file("link"))
        os.replace(fresh, self._link)

    def delete(self) -> None:
        with contextlib.suppress(OSError):
            if os.path.realpath(self._link) == self.paths.folder:
                os.unlink(self._link)
        import shutil

        shutil.rmtree(self.paths.folder, ignore_errors=True)


def delete_abandoned() -> None:
    """Lists that no server or verb has written to for a month."""
    for entry in list(os.scandir(shelf())):
        with contextlib.suppress(OSError):
            if entry.is_dir(follow_symlinks=False):
                folder = ListFolder(entry.path)
                age = time.time() - os.stat(folder.paths.in_state("journal")).st_mtime
                if age > _KEPT_SECONDS and not running_address(folder.paths):
                    folder.delete()
