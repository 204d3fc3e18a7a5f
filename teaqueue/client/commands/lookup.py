"""Finding the worker, and saying exactly why if it cannot run."""

import contextlib
import os
import shlex

from teaqueue.core.lines import BOM
from teaqueue.core.text import printable
from teaqueue.errors import Refused


def which(name: str) -> str | None:
    """As in shutil, which takes over a millisecond to import."""
    places = [name] if "/" in name else [os.path.join(folder, name) for folder in os.get_exec_path()]
    return next((path for path in places if os.access(path, os.X_OK) and not os.path.isdir(path)), None)


def programs_starting_with(start: str) -> list[str]:
    """The names that `find_program` would find."""
    paths = []
    for folder in [*os.get_exec_path(), os.curdir]:
        with contextlib.suppress(OSError):
            paths += [os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(start)]
    return sorted({os.path.basename(path) for path in paths if which(path)})


def find_program(name: str) -> str:
    """On PATH, then in the current folder. A relative path stays so, since that folder may be renamed."""
    path = name if "/" in name else os.path.join(".", which(name) or name)
    shown = printable(shlex.quote(name), 200)
    if not name or not os.path.exists(path):
        from teaqueue.client.commands.shell_hints import hint_for_missing

        where = "" if "/" in name else " on PATH or in this folder"
        raise Refused(f"worker {shown} was not found{where}. {hint_for_missing(name)}")
    if os.path.isdir(path):
        raise Refused(f"worker {shown} is a folder. Name the program in it.")
    if not os.access(path, os.X_OK):
        hint = " (or, if it is the queue, put -q before it)" if name.endswith(".txt") else ""
        raise Refused(f"worker {shown} is not executable. Run: chmod +x {shown}{hint}")
    _check_script(first_line(path), shown)
    return path


def first_line(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.readline(512)
    except OSError:  # A program can be executable without being readable.
        return b""


def _check_script(line: bytes, shown: str) -> None:
    if line.startswith(BOM):
        raise Refused(f"worker {shown} starts with a byte order mark. Save it as UTF-8 without one.")
    if line.endswith(b"\r\n") and b"\0" not in line:
        raise Refused(f"worker {shown} has CRLF line ends. Convert it: perl -pi -e 's/\\r$//' {shown}")
    if line.startswith(b"#!") and (words := os.fsdecode(line[2:]).split()):
        is_env = os.path.basename(words[0]) == "env" and len(words) == 2 and not words[1].startswith("-")
        for interpreter in words[: 1 + is_env]:
            if which(interpreter) is None:
                raise Refused(
                    f"worker {shown} needs {printable(interpreter)}, which is not installed. Check its #! line."
                )
