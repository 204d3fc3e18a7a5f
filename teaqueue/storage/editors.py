"""Whether vim, neovim, nano or emacs has a file open. They keep no descriptor, but they leave signs."""

import contextlib
import functools
import os
import re
import time

from teaqueue import system

_SWAP_ENDINGS = ("swp", "swo", "swn")  # vim takes the next one when a crash has left the first.
_BELIEVED_SECONDS = 7 * 86400  # For the sign of an editor whose process we cannot look for.
_EDITOR = rb"(?:n?vim?(?:\.\w+)?|gvim|nano|emacs[\w.-]*)\n"
_EDITOR_STARTS = (b"vi", b"nvi", b"gvim", b"nano", b"emacs")  # They spare most runs the compiling of that.


def has_open(path: str, is_thorough: bool) -> bool:
    """Being thorough takes a look at every process."""
    return _leaves_a_sign(path) or (is_thorough and _was_started_on(path))


def _leaves_a_sign(path: str) -> bool:
    """By the swap or lock file of an editor that has not ended."""
    for name in {path, os.path.realpath(path)} if os.path.islink(path) else [path]:
        for sign in _sign_names(name):
            if os.access(sign, os.F_OK, follow_symlinks=False) and (maker := _maker_of(sign)):
                host, pid = maker
                if not (_is_this_host(host) and system.has_ended(pid)):
                    return True
    return False


@functools.lru_cache(maxsize=64)
def _sign_names(path: str) -> list[str]:
    (folder, name), flat, home = (
        os.path.split(path),
        path.replace(os.sep, "%"),
        os.path.expanduser("~/.local"),
    )
    stems = [
        os.path.join(folder, "." + name.removeprefix(".")),  # vim and nano
        os.path.join(os.getenv("XDG_STATE_HOME") or f"{home}/state", "nvim/swap", flat),
        os.path.join(os.getenv("XDG_DATA_HOME") or f"{home}/share", "nvim/swap", flat),  # Before neovim 0.8.
    ]
    swaps = [f"{stem}.{ending}" for stem in stems for ending in _SWAP_ENDINGS]
    return [*swaps, os.path.join(folder, f".#{name}")]  # emacs


def _maker_of(sign: str) -> tuple[str, int] | None:
    """Its host and process."""
    try:
        lock = re.fullmatch(r".*@(.*)\.([0-9]+)(?::[0-9]+)?", os.readlink(sign))
    except OSError:
        return _maker_of_swap(sign)
    return (lock[1], int(lock[2])) if lock else None


def _maker_of_swap(swap: str) -> tuple[str, int] | None:
    is_recent = False
    try:
        is_recent = time.time() - os.stat(swap).st_mtime < _BELIEVED_SECONDS
        with open(swap, "rb") as file:
            head = file.read(108)
    except PermissionError:  # Another user's.
        return ("?", 0) if is_recent else None
    except OSError:
        return None
    host, pid = os.fsdecode(head[68:].partition(b"\0")[0]), int.from_bytes(head[24:28], "little")
    return (host, pid) if head.startswith(b"b0") and pid and (is_recent or _is_this_host(host)) else None


def _is_this_host(name: str) -> bool:
    return os.uname().nodename.startswith(name)  # nano cuts it short.


def _was_started_on(path: str) -> bool:
    """By the editors' arguments. emacs leaves no sign until the buffer is changed, nor do `vim -n` and `nano -I`."""
    for process in system.process_folders():
        with contextlib.suppress(OSError):
            if (name := _name_of(process)).startswith(_EDITOR_STARTS) and re.fullmatch(_EDITOR, name):
                for word in filter(None, _read(f"{process}/cmdline").split(b"\0")[1:]):
                    with contextlib.suppress(OSError):
                        if os.path.samefile(os.path.join(f"{process}/cwd", os.fsdecode(word)), path):
                            return True
    return False


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _name_of(process: str) -> bytes:
    """This is asked of every process, and `open` would double the time."""
    descriptor = os.open(f"{process}/comm", os.O_RDONLY)
    try:
        return os.read(descriptor, 64)
    finally:
        os.close(descriptor)
