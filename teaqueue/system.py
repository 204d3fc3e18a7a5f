"""Everything that not every platform has, one function each, with an answer for when it is missing."""

import contextlib
import errno
import fcntl
import functools
import os
import signal
import stat
import sys

_SWAP = 2  # RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS
_HOME_FOLDERS = {"cache": "~/.cache", "config": "~/.config", "state": "~/.local/state"}


def user_folder(kind: str) -> str:
    """teaqueue's folder for the user's cache, config or state. It may not exist yet."""
    if sys.platform != "linux":
        import platformdirs  # This takes as long as Python does to start, so the commonest case does without.

        return str(getattr(platformdirs, f"user_{kind}_dir")("teaqueue"))
    named = os.environ.get(f"XDG_{kind.upper()}_HOME", "").strip()
    return os.path.join(
        named if os.path.isabs(named) else os.path.expanduser(_HOME_FOLDERS[kind]), "teaqueue"
    )


def nameless_file(zeros: int = 0) -> int:
    """The descriptor of a new file that only we have. Where it can, it needs no folder and no disk."""
    with contextlib.suppress(AttributeError, OSError):
        os.ftruncate(descriptor := os.memfd_create("teaqueue"), zeros)
        return descriptor
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(bytes(zeros))  # Not sparse: in a mapping, a full disk would then mean SIGBUS.
        return os.dup(file.fileno())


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


def exchange(first: tuple[int | None, str], second: tuple[int | None, str]) -> bool:
    """Swap two files, each given as a folder's descriptor and a path, in one step. False if that cannot be done."""
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    rename = getattr(libc, "renameat2", None) or getattr(libc, "renameatx_np", None)
    if rename is None:
        return False
    # Without a descriptor the path is absolute, and then the number is ignored.
    failed = rename(first[0] or 0, os.fsencode(first[1]), second[0] or 0, os.fsencode(second[1]), _SWAP)
    code = ctypes.get_errno()
    if failed and code not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code), second[1])
    return not failed


def path_of(descriptor: int) -> str | None:
    """The name that an open file or folder has now, if the system tells."""
    with contextlib.suppress(OSError):
        if hasattr(fcntl, "F_GETPATH"):
            return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        return os.readlink(f"/proc/self/fd/{descriptor}")
    return None


def file_system_of(descriptor: int) -> str | None:
    """Its type as `mount` names it, such as ext4 or fuse.sshfs, if the system tells."""
    with contextlib.suppress(OSError, IndexError):
        with open(f"/proc/self/fdinfo/{descriptor}", "rb") as about:
            mount = about.read().split(b"mnt_id:")[1].split()[0] + b" "
        with open("/proc/self/mountinfo", "rb") as mounts:
            for row in mounts:
                if row.startswith(mount):
                    return os.fsdecode(row.partition(b" - ")[2].split()[0])
    return None


def _lock_request(kind: int, offset: int) -> bytes:
    import struct

    return struct.pack("hhqqi", kind, os.SEEK_SET, offset, 1, 0)  # A struct flock, for one byte.


def mark_byte(folder: int, offset: int, is_marked: bool) -> None:
    """Put a read lock on one byte of a folder, or take it off. It lasts only as long as the descriptor."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            request = _lock_request(fcntl.F_RDLCK if is_marked else fcntl.F_UNLCK, offset)
            fcntl.fcntl(folder, fcntl.F_OFD_SETLK, request)


def is_byte_marked(folder: int, offset: int) -> bool:
    """Whether another descriptor has called `mark_byte`. False where that cannot be told."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            answer = fcntl.fcntl(folder, fcntl.F_OFD_GETLK, _lock_request(fcntl.F_WRLCK, offset))
            return int.from_bytes(answer[:2], sys.byteorder) != fcntl.F_UNLCK
    return False


def process_folders() -> list[str]:
    """The folders in /proc of all processes, or none where there is no /proc."""
    with contextlib.suppress(OSError):
        return [f"/proc/{name}" for name in os.listdir("/proc") if name.isdecimal()]
    return []


def writers_of(descriptor: int) -> list[int]:
    """The flags with which this file is open for writing, in those processes that we may look into.

    If none has it open under this path, one counts that seems to reach it through another mount.
    """
    own_path, own = path_of(descriptor), os.fstat(descriptor)
    name, here, elsewhere = "/" + os.path.basename(own_path or ""), [], []
    for process in process_folders():
        with contextlib.suppress(OSError):
            for number in os.listdir(f"{process}/fd"):
                with contextlib.suppress(OSError, IndexError):
                    # The name is compared first, since a stat could hang on a dead mount.
                    if not os.readlink(link := f"{process}/fd/{number}").endswith(name):
                        continue
                    with open(f"{process}/fdinfo/{number}", "rb") as about:
                        flags = int(about.read().split(b"flags:")[1].split()[0], 8)
                    found = os.stat(link)
                    if os.path.samestat(found, own) and flags & os.O_ACCMODE != os.O_RDONLY:
                        here.append(flags)
                    elif flags & os.O_ACCMODE == os.O_WRONLY and _look_alike(link, found, descriptor):
                        elsewhere.append(flags)
    return here or elsewhere


def _look_alike(path: str, found: os.stat_result, descriptor: int) -> bool:
    """Our own view of the file may be 20 s behind, and may have only whole seconds."""
    own = os.fstat(descriptor)
    if (
        not stat.S_ISREG(found.st_mode)
        or found.st_dev == own.st_dev
        or found.st_size < own.st_size
        or not -2 < found.st_mtime - own.st_mtime < 25
    ):
        return False
    with open(path, "rb", buffering=0) as file:
        return file.read(4096).startswith(os.pread(descriptor, 4096, 0))


def copy_attributes(source: int, descriptor: int) -> None:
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
def boot_id() -> str:
    """What all processes have in common that one power cut would end. Empty where it is not known."""
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        return boot.read()[:13]
    return ""


@functools.cache
def process_space() -> str:
    """A name that two processes share only if a process id means the same to both."""
    if sys.platform == "linux" and boot_id():
        with contextlib.suppress(OSError):
            return f"{boot_id()}-{os.stat('/proc/self/ns/pid').st_ino}"
    import psutil

    return f"{os.uname().nodename}-{psutil.boot_time():.0f}"


def this_process() -> str:
    return f"{process_space()}+{os.getpid()}"


def is_gone(process: str) -> bool:
    """True only for a `this_process()` name that is on this host and has ended."""
    space, _, pid = process.rpartition("+")
    return space == process_space() and pid.isdecimal() and has_ended(int(pid))


def is_stopped(pid: int) -> bool:
    """As by Ctrl-Z."""
    import psutil

    with contextlib.suppress(psutil.Error, OverflowError):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False


def has_ended(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except (psutil.Error, OverflowError) as error:
        return isinstance(error, psutil.NoSuchProcess | OverflowError)
