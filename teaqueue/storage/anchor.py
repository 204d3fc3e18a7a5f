"""Holding on to a queue's folder itself, so that a rename or an unmount cannot send a write somewhere else."""

import contextlib
import functools
import os

from teaqueue import system


class Anchor:
    """Paths keep the name that the folder had at first. `at` turns them into paths from its descriptor."""

    _descriptor: int | None = None

    def __init__(self, folder: str) -> None:
        self._first_name = self._name = folder
        with contextlib.suppress(OSError):  # Whatever then uses a path meets the same trouble, and names it.
            self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)

    def __del__(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def at(self, path: str) -> tuple[int | None, str]:
        if self._descriptor is None or (inside := _within(path, self._first_name)) is None:
            return None, path
        return self._descriptor, inside

    def locate(self) -> str | None:
        """The folder's name now. None if it is deleted, or its file system is unmounted or dead."""
        if self._descriptor is None or self._is_called(self._name):
            return self._name
        if (name := system.path_of(self._descriptor)) and self._is_called(name):
            self._name = name
            return name
        return None

    def _is_called(self, name: str) -> bool:
        assert self._descriptor is not None
        try:
            return os.path.samestat(os.stat(name), os.fstat(self._descriptor))
        except OSError:
            return False

    def move_to_namesake(self) -> None:
        """Hold whichever folder now has the name that ours had last."""
        assert self._descriptor is not None
        lost, self._descriptor = self._descriptor, os.open(self._name, os.O_RDONLY | os.O_DIRECTORY)
        with contextlib.suppress(OSError):
            os.close(lost)

    def current(self, path: str) -> str:
        return _moved(path, self._first_name, self._name)

    def resolve(self, path: str) -> str:
        return _moved(os.path.realpath(self.current(path)), self._name, self._first_name)


@functools.lru_cache(maxsize=256)  # The same few paths are asked for many times in each turn.
def _within(path: str, folder: str) -> str | None:
    if path == folder:
        return "."
    prefix = folder.rstrip(os.sep) + os.sep
    return path[len(prefix) :] if path.startswith(prefix) else None


def _moved(path: str, old_folder: str, new_folder: str) -> str:
    if old_folder == new_folder or (inside := _within(path, old_folder)) is None:
        return path
    return os.path.normpath(os.path.join(new_folder, inside))
