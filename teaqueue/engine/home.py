"""Keeping a server with its folder when that is renamed or goes away, and its state folder whole."""

import contextlib
from typing import Protocol

from teaqueue.core.clock import is_within
from teaqueue.engine.follower import EMPTY_SECONDS
from teaqueue.engine.opening import AlreadyServed
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.replaced import PREFIX
from teaqueue.engine.world import World
from teaqueue.errors import Refused
from teaqueue.storage import last_seen, state_folder
from teaqueue.storage.blocks import whole
from teaqueue.storage.disk import Reader, Stamp
from teaqueue.storage.paths import Paths

_DELETING_SECONDS = 0.2
_INSPECT_SECONDS = 1.0  # A folder's time does not show every change.
# How the names start of the files that are made afresh, or are of no use as copies.
_MADE_AFRESH = (
    "journal",
    "address",
    "lock",
    "server.lock",
    "format",
    ".",
    "upload-",
    "ids.db",
    PREFIX,
    last_seen.PREFIX,
)


class Tenant(Protocol):
    """The server's locks and address."""

    def is_intact(self) -> bool: ...

    def renew(self) -> None:
        """Take the locks again if need be, and write the address. Raises AlreadyServed if another server has them."""

    def return_to_folder(self) -> bool:
        """Whether the folder is back under its name, as after a new mount. The disk is then on it again."""


class Home:
    def __init__(self, world: World, paths: Paths, recorder: Recorder, tenant: Tenant) -> None:
        self.problem: str | None = None
        self._world = world
        self._disk = world.disk
        self._paths = paths
        self._recorder = recorder
        self._tenant = tenant
        self._folder = paths.folder
        self._state: Stamp | None = None
        self._inspected_at = 0.0
        self._deleted_at: float | None = None
        # Kept open, so that they can be written back if they are deleted.
        self._files: dict[str, Reader] = {}

    def check(self, is_last_chance: bool = False) -> bool:
        """Mend what can be mended. Returns whether the queue can be served."""
        try:
            return self._check(is_last_chance)
        except AlreadyServed:
            raise
        except Refused:  # The state folder was deleted again while it was being restored.
            return False

    def _check(self, is_last_chance: bool) -> bool:
        folder, is_new_mount = self._disk.locate_folder(), False
        if folder is None and self._tenant.return_to_folder():
            folder, is_new_mount = self._disk.locate_folder(), True
        if folder is None:
            if not self.problem:
                self.problem = f"the folder {self._folder} is gone, or its file system is. Bring it back."
                self._world.say("warning", f"{self.problem} (Nothing is handed out until then.)")
            return False
        if self.problem:
            self.problem = None
            self._world.say("info", f"The folder {folder} is back.")
        if folder != self._folder:
            self._folder = folder
            self._world.say("info", f"The folder of {self._paths.name} is now {folder}.")
            self._renew()
        return self._inspect(is_new_mount, is_last_chance)

    def _inspect(self, is_new_mount: bool, is_last_chance: bool) -> bool:
        disk, now, stamp = self._disk, self._world.clock(), self._disk.stamp(self._paths.state)
        is_due = is_new_mount or not is_within(_INSPECT_SECONDS, self._inspected_at, now)
        if stamp and stamp == self._state and not is_due:
            return True
        self._state = None
        if is_new_mount:
            self._renew()
        if not (stamp and disk.stamp(self._paths.in_state("format")) and self._tenant.is_intact()):
            self._deleted_at = self._deleted_at or now
            # `rm -r` must be left to finish. If the queue is gone too, it may be at work on the whole folder.
            patience = _DELETING_SECONDS if disk.stamp(self._paths.queue) else EMPTY_SECONDS
            if is_within(patience, self._deleted_at, now) and not is_last_chance:
                return False
            self._deleted_at = None
            self._restore()
        if is_due:
            self._inspected_at = now
            self._files = {
                name: reader for name, reader in self._files.items() if disk.stamp(self._paths.in_state(name))
            }
        self._hold_files()
        self._state, self._deleted_at = stamp, None
        return True

    def _hold_files(self) -> None:
        for name in self._disk.names(self._paths.state):
            if not name.startswith(_MADE_AFRESH):
                with contextlib.suppress(OSError):
                    self._files[name] = self._disk.open(self._paths.in_state(name))

    def _renew(self) -> None:
        state_folder.prepare(self._disk, self._paths.state)
        self._tenant.renew()
        self._recorder.move_in()

    def _restore(self) -> None:
        self._renew()
        state_folder.mark_format(self._disk, self._paths)
        for name, reader in self._files.items():
            with contextlib.suppress(OSError):
                if self._disk.stamp(path := self._paths.in_state(name)) is None:
                    self._disk.create(path, whole(reader))
        self._world.say(
            "warning", f"The state folder of {self._paths.shown} was deleted, and has been put back."
        )
