"""Whether stdin carries a list, or is only what ssh, cron, a script or a loop around us happens to have there."""

import contextlib
import os
import stat

from teaqueue import system

_SHELLS = frozenset(["sh", "bash", "dash", "ash", "zsh", "ksh", "ksh93", "mksh", "csh", "tcsh", "fish", "nu"])


def carries_a_list() -> bool:
    ours = os.fstat(0)
    if stat.S_ISREG(ours.st_mode):
        return not os.lseek(0, 0, os.SEEK_CUR)  # Whoever has read the start of it will want the rest.
    if not (stat.S_ISFIFO(ours.st_mode) or stat.S_ISSOCK(ours.st_mode)):
        return False
    if not os.path.exists("/proc/self/fd/0"):
        return _has_input() or _is_in_a_job_with_others()
    process = os.getppid()
    while _has_open(f"/proc/{process}", 0, ours):  # We have it from this ancestor.
        if _is_shell(process) and _controls_jobs(process):  # zsh runs `LIST | function` in itself.
            return True
        if _is_shell(process) and _reads_it_itself(process):
            return False
        process = _parent_of(process)
    # A shell makes a pipe only when it is told to. Other programs make one for every child.
    return _is_shell(process) or _has_input() or _is_written_by_a_stranger(ours)


def _has_input() -> bool:
    """In a worker, that is the lines of the queue that it works on."""
    return bool(system.unread_bytes(0)) and "TEAQUEUE_SLOT" not in os.environ


def _is_in_a_job_with_others() -> bool:
    """A shell with job control makes the first command of a pipeline the leader of its group."""
    import psutil

    this = psutil.Process()
    return os.getpgrp() not in [each.pid for each in (this, *this.parents())]


def _about(process: int, subject: str) -> str:
    """Empty for a process that has ended, or is not ours to see."""
    with contextlib.suppress(OSError), open(f"/proc/{process}/{subject}", "rb") as file:
        return os.fsdecode(file.read())
    return ""


def _has_open(process_folder: str, descriptor: int, pipe: os.stat_result) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samestat(os.stat(f"{process_folder}/fd/{descriptor}"), pipe)
    return False


def _state_of(process: int) -> list[str]:
    """The fields that follow its name."""
    return _about(process, "stat").rpartition(")")[2].split()


def _parent_of(process: int) -> int:
    return int(state[1]) if (state := _state_of(process)) else 0


def _words_of(process: int) -> list[str]:
    return _about(process, "cmdline").split("\0")[:-1]


def _is_shell(process: int) -> bool:
    return any(os.path.basename(word).lstrip("-") in _SHELLS for word in _words_of(process)[:1])


def _controls_jobs(shell: int) -> bool:
    """As an interactive one does, which then reads its commands from the terminal."""
    _, _, group, _, terminal, foreground = _state_of(shell)[:6] or [""] * 6
    return terminal != "0" and group != foreground == str(os.getpgrp())


def _reads_it_itself(shell: int) -> bool:
    words = _words_of(shell)
    if words != _words_of(_parent_of(shell)):
        return "-s" in words[1:2] or all(word.startswith("-") for word in words[1:])  # As in `curl … | sh`.
    # A subshell, as in `LIST | while read …`. Nothing else in a shell reads a byte at a time.
    counts = dict(row.split(": ") for row in _about(shell, f"task/{shell}/io").splitlines())
    return 0 < int(counts.get("rchar", 0)) < 2 * int(counts.get("syscr", 0))


def _is_written_by_a_stranger(pipe: os.stat_result) -> bool:
    """As when a program has joined two of its children."""
    return stat.S_ISFIFO(pipe.st_mode) and any(
        _has_open(folder, 1, pipe) for folder in system.process_folders()
    )
