"""A server's hold on its queue: the locks that keep others out, and the address that leads them to it."""

import contextlib
import time

from teaqueue.engine.opening import AlreadyServed, foreign_claim, try_lock
from teaqueue.errors import Refused
from teaqueue.net.finding import running_address
from teaqueue.storage.address import Address, write_address
from teaqueue.storage.aliases import leave_pointer
from teaqueue.storage.disk import Disk
from teaqueue.storage.lock import Lock, NameLock
from teaqueue.storage.paths import Paths

_RETRY_SECONDS = 0.01


class Tenancy:
    def __init__(self, disk: Disk, paths: Paths) -> None:
        self._disk = disk
        self._paths = paths
        self._name_lock = NameLock(disk, paths)
        self._server_lock = Lock(disk, paths.in_state("server.lock"))
        self._lock = Lock(disk, paths.in_state("lock"))  # The one that verbs take too.
        self._address: Address | None = None
        self._published = b""

    def refuse_if_served(self) -> None:
        """Before anything is written, since a server whose state folder was just deleted is about to restore it."""
        if self._name_lock.is_taken():
            raise self._already_served()

    def acquire(self) -> None:
        if not (try_lock(self._server_lock) and self._name_lock.acquire()):
            raise self._already_served()
        while not try_lock(self._lock):  # Only a verb can have it now, and not for long.
            if advice := foreign_claim(self._lock, self._paths):
                raise Refused(advice)
            time.sleep(_RETRY_SECONDS)
        leave_pointer(self._disk, self._paths)

    def _already_served(self) -> AlreadyServed:
        paths, first = self._paths, running_address(self._paths)
        who = f"process {first.pid} on {first.host}, port {first.port}" if first else "another server"
        return AlreadyServed(
            f"{paths.shown} is already served by {who}. Join it with teaqueue-client{paths.flags} WORKER, "
            f"or stop it first. {foreign_claim(self._server_lock, paths) or ''}".rstrip()
        )

    def publish(self, address: Address) -> None:
        self._address, self._published = address, write_address(self._disk, self._paths, address)

    def withdraw(self) -> None:
        """The address stays, for its port."""
        with contextlib.suppress(OSError):
            if self._address:
                self.publish(self._address._replace(pid=0))

    def release(self) -> None:
        for lock in (self._lock, self._name_lock, self._server_lock):
            lock.release()

    def is_intact(self) -> bool:
        has_address = self._disk.stamp(self._paths.in_state("address")) is not None
        return has_address and self._server_lock.is_intact() and self._lock.is_intact()

    def renew(self) -> None:
        if not (self._server_lock.is_intact() and self._lock.is_intact()):
            self._lock.release()
            self._server_lock.release()
            self.acquire()
        if self._address:
            self.publish(self._address)

    def return_to_folder(self) -> bool:
        if not self._disk.move_to_namesake(self._paths.in_state("address"), self._published):
            return False
        self.release()
        self._name_lock = NameLock(self._disk, self._paths)
        return True
