"""Everything that not every platform has, one function each, with an answer for when it is missing."""

import contextlib
import errno
import fcntl
import functools
import os
import signal
import sys
from collections.abc import Iterable

_AT_FDCWD = -100
_WRITES_AND_NAMES = 0x3CA  # IN_MODIFY, IN_CLOSE_WRITE, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE and IN_DELETE
_SWAP = 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS


def has_writer(descriptor: int) -> bool | None:
    """Whether any process has this file open for writing, or None where that cannot be told."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return None
    try:
        # A writer that arrives during the lease signals us, by default with the fatal SIGIO.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return True if error.errno == errno.EAGAIN else None
    with contextlib.suppress(BlockingIOError):  # The kernel ends a lease that is held too long.
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def exchange(first: str, second: str) -> bool:
    """Swap two files in one step. False if the system or the file system cannot."""
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    one, other = os.fsencode(first), os.fsencode(second)
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(_AT_FDCWD, one, _AT_FDCWD, other, _SWAP)
    elif hasattr(libc, "renamex_np"):
        failed = libc.renamex_np(one, other, _SWAP)
    else:
        return False
    code = ctypes.get_errno()
    if failed and code not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code), second)
    return not failed


def folder_events(folders: Iterable[str]) -> int | None:
    """A descriptor from which to read inotify's events for the files in these folders, if there can be one."""
    import ctypes

    libc = ctypes.CDLL(None)
    descriptor: int = libc.inotify_init1(os.O_CLOEXEC) if hasattr(libc, "inotify_init1") else -1
    if descriptor < 0:
        return None
    if all(
        libc.inotify_add_watch(descriptor, os.fsencode(folder), _WRITES_AND_NAMES) >= 0 for folder in folders
    ):
        return descriptor
    os.close(descriptor)  # The user's limit of watches is used up.
    return None


def copy_attributes(source: str, descriptor: int) -> None:
    """Copy the extended attributes, access lists among them, that we are allowed to set."""
    if hasattr(os, "listxattr"):
        with contextlib.suppress(OSError):
            for name in os.listxattr(source):
                with contextlib.suppress(OSError):
                    os.setxattr(descriptor, name, os.getxattr(source, name))


def exit_descriptor(pid: int) -> int | None:
    """A descriptor that becomes readable when the process ends, if the system has such a thing."""
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None


def unread_bytes(pipe: int) -> int:
    import termios

    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def second_reader(pipe: int) -> int | None:
    """Another read end of a pipe, which never blocks although the first does."""
    with contextlib.suppress(OSError):
        return os.open(f"/proc/self/fd/{pipe}", os.O_RDONLY | os.O_NONBLOCK)
    return None


def usable_cores() -> int:
    """The cores that this process may run on, which under Slurm is its allocation."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def process_space() -> str:
    """A name that two processes share only if a process id means the same to both."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
            return f"{boot.read()[:13]}-{os.stat('/proc/self/ns/pid').st_ino}"
    import psutil

    return f"{os.uname().nodename}-{psutil.boot_time():.0f}"


def this_process() -> str:
    return f"{process_space()}+{os.getpid()}"


def is_gone(process: str) -> bool:
    """True only for a `this_process()` name that is on this host and has ended."""
    space, _, pid = process.rpartition("+")
    if space != process_space() or not pid.isdecimal():
        return False
    import psutil

    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
