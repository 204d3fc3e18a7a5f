"""Many small files, for tools that give one process many lines."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import Sample, check, drained, folder_with, printed, write
from benchmarks.peers import fed_the_list
from benchmarks.races import Race

_NAMES = [f"files/{number // 1000:02}/{number:05}.dat" for number in range(100_000)]


def _content(name: str) -> bytes:
    return name.encode().ljust(2000)


def _make_files() -> None:
    for name in _NAMES:
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_content(name))


@functools.cache
def _sums() -> list[str]:
    return sorted(f"{hashlib.sha256(_content(name)).hexdigest()}  {name}" for name in _NAMES)


def _checked(list_name: str, tool: Callable[[], Sample]) -> Sample:
    os.symlink(os.path.join(folder_with(_make_files), "files"), "files")
    write(list_name, _NAMES)
    sample = tool()
    check(sorted(printed()) == _sums(), "the checksums")
    return sample


def _peer(*words: str) -> Callable[[], Sample]:
    return lambda: _checked("list", lambda: fed_the_list(*words))


RACE = Race(
    {
        "`-n0 sha256sum {}`, on files of 2 KB": lambda: _checked(
            "queue.txt", lambda: drained(len(_NAMES), "-n0", "-j2", "sha256sum", "{}")
        )
    },
    {
        "xargs": _peer("xargs", "-P2", "sha256sum"),
        "GNU parallel": _peer("parallel", "--will-cite", "-j2", "-X", "sha256sum", "{}"),
    },
)
