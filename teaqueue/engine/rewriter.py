"""Replacing the queue file without losing a line to a crash or to another writer.

docs/architecture.md lists the steps and what recovery does after each.
"""

import contextlib
import errno
import os

from teaqueue.core.records import REWRITE, Effects, LogPlace, RewriteIntent
from teaqueue.core.sheet import Stale
from teaqueue.engine.appender import Appender
from teaqueue.engine.edit import Edit, Rewritten, has_finished_lines
from teaqueue.engine.follower import Follower, missing_queue
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.replaced import PREFIX, ReplacedFiles
from teaqueue.engine.world import World
from teaqueue.engine.writers import Writers
from teaqueue.errors import Busy, Refused, explain
from teaqueue.storage import state_folder
from teaqueue.storage.blocks import digest_of
from teaqueue.storage.disk import Reader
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


class Rewriter:
    def __init__(
        self,
        world: World,
        paths: Paths,
        recorder: Recorder,
        follower: Follower,
        writers: Writers,
        appender: Appender,
    ) -> None:
        self.replaced = ReplacedFiles(world, paths, recorder, writers, appender)
        self._world = world
        self._disk = world.disk
        self._paths = paths
        self._recorder = recorder
        self._follower = follower
        self._writers = writers
        self._appender = appender

    def obstacle(self) -> str | None:
        """Why the file may not be replaced, if that is known without trying."""
        if self._recorder.settings.no_rewrite:
            return "it is served with --no-rewrite"
        if self._disk.stamp(self._paths.queue) and not self._disk.is_writable(self._paths.queue):
            return "it is read-only"
        return None

    def _refusal(self, reason: str) -> Refused:
        return Refused(
            f"{self._paths.shown} cannot be rewritten: {reason}. Finished lines stay in it and are skipped."
        )

    def _busy(self) -> Busy:
        return Busy(f"another program is writing {self._paths.shown}, so it was left as it is.")

    def rewrite(self, edit: Edit, effects: Effects = ()) -> int:
        """Remove the finished lines and make the edit, which is to the follower's current board.

        Returns how many finished lines were removed.
        """
        follower, file = self._follower, self._follower.file
        if not (edit or has_finished_lines(file)):
            return 0
        if obstacle := self.obstacle():
            raise self._refusal(obstacle)
        if follower.missing_since is not None:
            raise Busy(str(missing_queue(self._paths)))
        if follower.has_writer() or not follower.is_settled:
            raise self._busy()
        self._recorder.commit(follower.board)
        if follower.is_stale:
            raise self._busy()
        try:
            reader = self._swap(edit, effects)
        except (Stale, FileNotFoundError):
            raise self._busy() from None
        except OSError as error:
            raise self._refusal(explain(error)) if error.errno in _CANNOT_REPLACE else error from None
        finally:
            swapped = self.recover()
        if reader and not swapped:
            raise self._busy()
        return follower.rewritten(reader or file.reader)

    def _swap(self, edit: Edit, effects: Effects) -> Reader | None:
        """Returns the new file, open, or None if it has the same bytes as the old."""
        disk, file, recorder = self._disk, self._follower.file, self._recorder
        target, folder = disk.resolve(self._paths.queue), self._writers.spare_folder()
        state_folder.prepare(disk, folder)
        new, content = os.path.join(folder, PREFIX + self._world.token()), Rewritten(file, edit)
        try:
            disk.create(new, content, like=target, twin=True)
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
        self._writers.wrote(reader.stamp(), self._writers.quiet_for(file.reader.stamp()))
        intent: RewriteIntent = {
            "name": os.path.basename(new),
            "new_digest": content.new_digest.hexdigest(),
            "old_digest": content.old_digest.hexdigest(),
            "old_size": file.size,
            "checkpoint": recorder.ledger.log_end,
            "sequel": effects,
        }
        recorder.ledger.set_note(REWRITE, intent)
        recorder.sync()
        stamp = file.reader.stamp()
        if not file.is_intact(file.blocks):
            self._follower.suspect()
            raise Stale
        if self._writers.is_writing(file.reader) or disk.stamp(target) != stamp:
            raise Stale
        if not disk.exchange(new, target):
            # Renaming over the file would destroy a save that lands just before. Linking never overwrites.
            disk.link(new, new + ".probe")
            disk.rename(target, new + _ASIDE)
            with contextlib.suppress(FileExistsError):
                disk.link(new, target)
        return reader

    def _digest(self, path: str, size: int = 1 << 62) -> str:
        return digest_of(self._disk.open(path), 0, size).hexdigest()

    def recover(self) -> bool:
        """Settle the rewrite on record, whether it was made just now or before a crash. True if it took effect."""
        if (intent := self._recorder.ledger.note(REWRITE)) is None:
            return False
        took_effect = self._conclude(intent)
        if took_effect:
            self._recorder.ledger.set_checkpoint(
                mark=LogPlace.read(intent["checkpoint"]), sequel=intent["sequel"]
            )
        else:
            self._recorder.ledger.set_note(REWRITE, None)
        with contextlib.suppress(OSError):  # The next commit tries again, and says what is wrong.
            self._recorder.sync()
            self.replaced.remove_strays()
            self.replaced.carry_over()
        return took_effect

    def _conclude(self, intent: RewriteIntent) -> bool:
        """Goes by contents, since the user may have edited the queue or copied the folder since."""
        disk, target, folder = self._disk, self._disk.resolve(self._paths.queue), self._writers.spare_folder()
        new = old = os.path.join(folder, intent["name"])
        if disk.stamp(new + _ASIDE):
            old = new + _ASIDE
            if disk.stamp(target) is None:
                disk.link(new if disk.stamp(new) else old, target)
            is_in_place = (stamp := disk.stamp(new)) is not None and stamp.same_file(disk.stamp(target))
        elif disk.stamp(new) is None:
            return True  # Somebody has deleted our file. The new checkpoint can only cause repeats.
        elif not (is_in_place := self._digest(new) != intent["new_digest"]):
            return False
        disk.sync_folder(os.path.dirname(target))
        disk.sync_folder(folder)
        if is_in_place and self._digest(old, intent["old_size"]) == intent["old_digest"]:
            self.replaced.watch(old, intent["old_size"])
            with contextlib.suppress(OSError):
                disk.link(old, old + ".previous")
                disk.rename(old + ".previous", os.path.join(folder, "previous.txt"))
            return True
        # A save landed during the swap. Put all its lines back, finished ones too, under the old checkpoint.
        reader = disk.open(old)
        stop = self.replaced.whole_lines_end(reader, 0)
        if lines := self.replaced.missing_from_queue(reader, stop):
            self._appender.append(lines)
        self.replaced.watch(old, stop)
        return False
