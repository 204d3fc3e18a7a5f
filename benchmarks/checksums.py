"""Many small files, for tools that give one process many lines."""

import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import Sample, check, count_lines, run, write
from benchmarks.peers import fed_the_list

_NAMES = [f"files/{number // 1000:02}/{number:05}.dat" for number in range(100_000)]


def _content(name: str) -> bytes:
    return name.encode().ljust(2000)


@functools.cache
def _files() -> tempfile.TemporaryDirectory[str]:
    """Made once, and deleted when the benchmarks end."""
    folder = tempfile.TemporaryDirectory(prefix="teaqueue-bench-")
    for name in _NAMES:
        (path := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_content(name))
    os.sync()
    return folder


def _teaqueue() -> Sample:
    shutil.move("list", "queue.txt")
    with open("output", "ab") as output:
        sample = run("-n0", "-j2", "sha256sum", "{}", stdout=output).finish(len(_NAMES))
    check((count_lines("done.txt"), count_lines("queue.txt")) == (len(_NAMES), 0), "teaqueue")
    return sample


def _checked(tool: Callable[[], Sample]) -> Sample:
    os.symlink(os.path.join(_files().name, "files"), "files")
    write("list", _NAMES)
    sample = tool()
    sums = {f"{hashlib.sha256(_content(name)).hexdigest()}  {name}" for name in _NAMES}
    check(sorted(Path("output").read_text().splitlines()) == sorted(sums), "the checksums")
    return sample


_TOOLS = {
    "teaqueue": _teaqueue,
    "xargs": lambda: fed_the_list("xargs", "-P2", "sha256sum"),
    "GNU parallel": lambda: fed_the_list("parallel", "--will-cite", "-j2", "-X", "sha256sum", "{}"),
}
RACE: dict[str, Callable[[], Sample]] = {
    name: functools.partial(_checked, tool) for name, tool in _TOOLS.items()
}
