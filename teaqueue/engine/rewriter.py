"""Replacing the queue file without losing a line to a crash or to another writer.

docs/architecture.md lists the steps and what recovery does after each.
"""

import contextlib
import errno
import os
from collections.abc import Callable

from teaqueue.core.records import (
    HAS_FIRST,
    OWN_END,
    OWN_VERSION,
    REWRITE,
    Effects,
    Place,
    RewriteIntent,
    rewriting,
)
from teaqueue.core.sheet import Stale
from teaqueue.engine.appender import Appender
from teaqueue.engine.edit import Edit, Rewritten, has_finished_lines
from teaqueue.engine.editors import Editors
from teaqueue.engine.follower import Follower, missing_queue
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.replaced import PREFIX, ReplacedFiles
from teaqueue.engine.trail_keeping import leaving_trail
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy, Refused, explain
from teaqueue.storage import state_folder
from teaqueue.storage.blocks import digest_before, digest_of, whole
from teaqueue.storage.disk import Reader, Stamp
from teaqueue.storage.paths import Paths

_CANNOT_REPLACE = (
    errno.EPERM,
    errno.EACCES,
    errno.EROFS,
    errno.EBUSY,
    errno.EXDEV,
    errno.ENOTSUP,
    errno.ENOSYS,
)
_ASIDE = ".old"
_FIRST = "first.txt"


class Rewriter:
    def __init__(
        self,
        world: World,
        paths: Paths,
        recorder: Recorder,
        follower: Follower,
        writers: Writers,
        appender: Appender,
        editors: Editors,
    ) -> None:
        self.replaced = ReplacedFiles(world, paths, recorder, writers, appender)
        self._world = world
        self._disk = world.disk
        self._paths = paths
        self._recorder = recorder
        self._follower = follower
        self._writers = writers
        self._appender = appender
        self._editors = editors

    def obstacle(self) -> str | None:
        """Why the file may not be replaced, if that is known without trying."""
        if self._recorder.settings.no_rewrite:
            return "it is a table" if self._recorder.settings.header else "it is served with --no-rewrite"
        if self._disk.stamp(self._paths.queue) and not self._disk.is_writable(self._paths.queue):
            return "it is read-only"
        return None

    def refuse_if_impossible(self) -> None:
        if obstacle := self.obstacle():
            raise self._refusal(obstacle)

    def first_version(self) -> Reader | None:
        """The file as it was before its first rewrite since it was last empty."""
        with contextlib.suppress(OSError):
            return self._disk.open(os.path.join(self._writers.spare_folder(), _FIRST))
        return None

    def _refusal(self, reason: str) -> Refused:
        return Refused(
            f"{self._paths.shown} cannot be rewritten: {reason}. Finished lines stay in it and are skipped."
        )

    def _busy(self) -> Busy:
        return Busy(f"another program is writing {self._paths.shown}, so it was left as it is.")

    def rewrite(self, edit: Edit, effects: Effects = (), despite_writers: bool = False) -> int:
        """Remove the finished lines and make the edit, which is to the follower's current board.

        Returns how many finished lines were removed. With `despite_writers`, a program that has the file open
        goes on writing to the old one, and its lines are carried over.
        """
        follower, file = self._follower, self._follower.file
        if not (edit or has_finished_lines(file)):
            return 0
        self.refuse_if_impossible()
        if follower.missing_since is not None:
            raise Busy(str(missing_queue(self._paths)))
        if (follower.has_tail() if despite_writers else follower.has_writer()) or not follower.is_settled:
            raise self._busy()
        self._recorder.commit(follower.board)
        if follower.is_stale:
            raise self._busy()
        try:
            effects = [*effects, rewriting(), *self._editors.remembering_rewrite(file.sheet, edit)]
            effects.append(leaving_trail(self._recorder.ledger, file.sheet, edit))
            reader = self._swap(edit, effects, despite_writers)
        except (Stale, FileNotFoundError):
            raise self._busy() from None
        except OSError as error:
            raise self._refusal(explain(error)) if error.errno in _CANNOT_REPLACE else error from None
        finally:
            swapped = self.recover()
        if reader and not swapped:
            raise self._busy()
        return follower.rewritten(reader or file.reader)

    def _swap(self, edit: Edit, effects: Effects, despite_writers: bool) -> Reader | None:
        """Returns the new file, open, or None if it has the same bytes as the old."""
        disk, file, recorder = self._disk, self._follower.file, self._recorder
        target, folder = disk.resolve(self._paths.queue), self._writers.spare_folder()
        state_folder.prepare(disk, folder)
        new, content = os.path.join(folder, PREFIX + self._world.token()), Rewritten(file, edit)
        try:
            disk.create(new, content, twin_of=target)
        except BaseException:
            disk.remove(new)
            raise
        if content.new_digest.digest() == content.old_digest.digest():
            # Recovery could not tell the files apart, and there is no need to swap them. The checkpoint still
            # moves, because a finished line may have been taken out and a new copy put in its place.
            disk.remove(new)
            recorder.ledger.set_checkpoint(mark=recorder.ledger.log_end, sequel=effects)
            recorder.sync()
            return None
        disk.sync_folder(folder)
        reader = disk.open(new)
        made, stamp = reader.stamp(), file.reader.stamp()
        self._writers.wrote(stamp, made, self._writers.quiet_for(stamp))
        effects = [
            *effects,
            HAS_FIRST.becoming(bool(made.size and (file.size or recorder.ledger.note(HAS_FIRST))) or None),
            OWN_VERSION.becoming(list(made.version)),
            OWN_END.becoming(Place(made.size, digest_before(reader, made.size))),
        ]
        intent: RewriteIntent = {
            "name": os.path.basename(new),
            "new_digest": content.new_digest.hexdigest(),
            "old_digest": content.old_digest.hexdigest(),
            "old_size": file.size,
            "new_size": made.size,
            "checkpoint": recorder.ledger.log_end,
            "sequel": effects,
        }
        recorder.ledger.set_note(REWRITE, intent)
        recorder.sync()
        stamp = file.reader.stamp()
        if not file.is_intact(file.blocks):
            self._follower.suspect()
            raise Stale
        if (not despite_writers and self._writers.is_writing(file.reader)) or not self._is_still(
            target, stamp
        ):
            raise Stale
        if not disk.exchange(new, target):
            # Renaming over the file would destroy a save that lands just before. `_conclude` does the rest.
            disk.rename(target, new + _ASIDE)
        return reader

    def _is_still(self, path: str, stamp: Stamp) -> bool:
        found = self._disk.stamp(path)
        if found and not self._writers.is_local(stamp):  # One file can have two inode numbers there.
            return found.version == stamp.version
        return found == stamp

    def _digest(self, path: str, size: int = 1 << 62) -> str:
        return digest_of(self._disk.open(path), 0, size).hexdigest()

    def recover(self) -> bool:
        """Settle the rewrite on record, whether it was made just now or before a crash. True if it took effect."""
        if (intent := self._recorder.ledger.note(REWRITE)) is None:
            return False
        took_effect = self._conclude(intent)
        if took_effect:
            self._recorder.ledger.set_checkpoint(
                mark=Place.read(intent["checkpoint"]), sequel=intent["sequel"]
            )
        else:
            self._recorder.ledger.set_note(REWRITE, None)
        with contextlib.suppress(OSError):  # The next commit tries again, and says what is wrong.
            self._recorder.sync()
            self.replaced.remove_strays()
            self._follower.saves.last_seen.remove_strays()
            self.replaced.carry_over()
        return took_effect

    def _conclude(self, intent: RewriteIntent) -> bool:
        """Goes by contents, since the user may have edited the queue or copied the folder since."""
        disk, target, folder = self._disk, self._disk.resolve(self._paths.queue), self._writers.spare_folder()
        new = old = os.path.join(folder, intent["name"])
        if disk.stamp(new + _ASIDE):
            old = new + _ASIDE
            is_in_place = self._put_in_place(intent, new, old, target)
        elif disk.stamp(new) is None:
            return True  # Somebody has deleted our file. The new checkpoint can only cause repeats.
        elif not (is_in_place := self._digest(new) != intent["new_digest"]):
            return False
        disk.sync_folder(os.path.dirname(target))
        disk.sync_folder(folder)
        if is_in_place and self._digest(old, intent["old_size"]) == intent["old_digest"]:
            self.replaced.watch(old, intent["old_size"])
            self._keep(old, "previous.txt")
            if intent["old_size"] and not self._recorder.ledger.note(HAS_FIRST):
                self._keep(old, _FIRST)
            return True
        # A save landed during the swap. Put all its lines back, finished ones too, under the old checkpoint.
        reader = disk.open(old)
        stop = self.replaced.whole_lines_end(reader, 0)
        if lines := self.replaced.missing_from_queue(reader, stop):
            self._appender.append(lines)
        self.replaced.watch(old, stop)
        return False

    def _put_in_place(self, intent: RewriteIntent, new: str, old: str, target: str) -> bool:
        """The queue was moved aside. Returns whether the new file has its name now, rather than somebody's save."""
        disk = self._disk
        if (made := disk.stamp(new)) is None:  # It gives up its own name only once it has the queue's.
            if disk.stamp(target) is not None:
                return True
            disk.create(target, whole(disk.open(old)), twin_of=old)
            return False
        if (found := disk.stamp(target)) is None:
            is_in_place = self._link_or(disk.rename, new, target)
        else:
            size = intent.get("new_size", made.size)
            starts_as_new = (size or not found.size) and self._digest(target, size) == intent["new_digest"]
            is_in_place = bool(starts_as_new or (found.same_file(made) and self._writers.is_local(found)))
        if is_in_place:
            disk.sync_folder(os.path.dirname(target))
            disk.remove(new)
        return is_in_place

    def _link_or(self, otherwise: Callable[[str, str], None], source: str, target: str) -> bool:
        """False if the name is taken. A link never overwrites, but exFAT and some shares have none."""
        try:
            self._disk.link(source, target)
        except OSError:
            if self._disk.stamp(target) is not None:
                return False
            otherwise(source, target)
        return True

    def _keep(self, old: str, name: str) -> None:
        """Give the replaced file a name that users know."""
        disk, kept = self._disk, old + ".kept"

        def copy(source: str, target: str) -> None:
            disk.create(target, whole(disk.open(source)))

        with contextlib.suppress(OSError):
            disk.remove(kept)
            # If the user moves a link back, only its inode number shows that the watched file is now the queue.
            if self._writers.is_local(disk.open(old).stamp()):
                self._link_or(copy, old, kept)
            else:
                copy(old, kept)
            disk.rename(kept, os.path.join(os.path.dirname(old), name))
