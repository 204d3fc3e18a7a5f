"""How much memory this process and its children could still take: on the host, and in each cgroup around them."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import psutil

_NO_LIMIT = 1 << 62  # Version 1 writes a huge number where version 2 writes "max".


class Room(NamedTuple):
    free: int
    total: int
    where: str


class _Files(NamedTuple):
    limits: tuple[str, ...]
    usage: str
    cache: tuple[str, ...]  # The rows of memory.stat that the kernel can take back. tmpfs is in none of them.


# Above memory.high, the kernel slows the group to a crawl.
_VERSION_2 = _Files(
    ("memory.max", "memory.high"), "memory.current", ("inactive_file", "active_file", "slab_reclaimable")
)
_VERSION_1 = _Files(
    ("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_inactive_file", "total_active_file")
)


class Memory:
    def __init__(self, process: str = "/proc/self") -> None:
        self._groups: list[tuple[str, _Files]] = []
        with contextlib.suppress(OSError):
            self._groups = list(_groups_around(process))

    def rooms(self) -> list[Room]:
        """Limits are read each time, since they can be changed while we run."""
        host = psutil.virtual_memory()
        rooms = [Room(host.available, host.total, "on this host")]
        for folder, files in self._groups:
            with contextlib.suppress(OSError, ValueError):  # The top group has no such files.
                rooms += _room_in(folder, files)
        return rooms


def _read(folder: str, name: str) -> str:
    with open(os.path.join(folder, name), errors="surrogateescape") as file:
        return file.read()


def _room_in(folder: str, files: _Files) -> list[Room]:
    limits = [int(text) for name in files.limits if (text := _read(folder, name).strip()) != "max"]
    stat = dict(row.split() for row in _read(folder, "memory.stat").splitlines())
    # Version 1 also tells of a limit further up than a container can see.
    if (total := min([*limits, int(stat.get("hierarchical_memory_limit", _NO_LIMIT))])) >= _NO_LIMIT:
        return []
    held = int(_read(folder, files.usage)) - sum(int(stat.get(name, 0)) for name in files.cache)
    return [Room(total - max(0, held), total, "in this cgroup")]


def _groups_around(process: str) -> Iterator[tuple[str, _Files]]:
    """Our own and all above it. Slurm and systemd put the limit a level or two up."""
    paths = {}
    for row in _read(process, "cgroup").splitlines():
        _, controllers, path = row.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = path
    for row in _read(process, "mountinfo").splitlines():
        mount, _, about = row.partition(" - ")
        kind, options = about.split(" ")[0], about.split(" ")[-1].split(",")
        if kind not in paths or (kind == "cgroup" and "memory" not in options):
            continue
        root, mount_point = map(_unescaped, mount.split(" ")[3:5])
        steps = [step for step in os.path.relpath(paths[kind], root).split("/") if step != "."]
        if ".." not in steps:  # Or this mount shows only some other part of the tree.
            for depth in range(len(steps) + 1):
                yield (
                    os.path.join(mount_point, *steps[:depth]),
                    _VERSION_1 if kind == "cgroup" else _VERSION_2,
                )


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def worker_sizes() -> dict[int, int]:
    """For each worker, the memory that it and its descendants have to themselves."""
    parents, sizes = {}, {}
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error), process.oneshot():
            used = process.memory_info()
            # Mapped files count as free, so they have not been taken from what is free.
            parents[process.pid], sizes[process.pid] = process.ppid(), used.rss - getattr(used, "shared", 0)
    totals: dict[int, int] = {}
    for pid, size in sizes.items():
        while parents[pid] in parents:
            pid = parents[pid]
        totals[pid] = totals.get(pid, 0) + size
    return {pid: size for pid, size in totals.items() if _leads_a_session(pid)}


def _leads_a_session(pid: int) -> bool:
    """As a worker does. A program that calls `work` may have other children."""
    with contextlib.suppress(OSError):
        return os.getsid(pid) == pid
    return False
