"""The record of which code has made a map's results."""

import contextlib
import json
import os
import sys

from teaqueue.errors import Refused
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

RECORD = "map.json"  # In the state folder.
_PYTHON = "{}.{}".format(*sys.version_info)


class Maker:
    def __init__(self, disk: Disk, paths: Paths, results: str, parts: dict[str, str]) -> None:
        self._disk = disk
        self._path = paths.in_state(RECORD)
        self._ours = {"results": paths.name_for(results), "python": _PYTHON, "parts": parts}
        self._recorded: dict[str, object] = {}
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            reader = disk.open(self._path)
            recorded = dict(json.loads(reader.read(0, reader.stamp().size)))
            self._recorded = recorded if recorded.get("results") == self._ours["results"] else {}

    @property
    def is_known(self) -> bool:
        return bool(self._recorded)

    @property
    def has_changed(self) -> bool:
        return self._recorded.get("parts") != self._ours["parts"]

    def refusal(self, results: str) -> Refused:
        return Refused(
            f"{results} has results, and {self._change()}. "
            'Pass on_change="reuse" to keep them, or on_change="rerun" to run every item again.'
        )

    def _change(self) -> str:
        then, now = self._recorded.get("parts"), self._ours["parts"]
        if not (isinstance(then, dict) and isinstance(now, dict)):
            return "it is not known which code has made them"
        if (python := self._recorded.get("python")) != _PYTHON:
            return f"the code that made them ran on Python {python}, so it cannot be compared with this"
        names = [name for name in now if now[name] != then.get(name)] or list(then.keys() - now.keys())
        return f"the code has changed since they were made: {', '.join(names[:5])}"

    def record(self) -> None:
        self._disk.create(self._path + ".new", [json.dumps(self._ours).encode()])
        self._disk.rename(self._path + ".new", self._path)
        self._disk.sync_folder(os.path.dirname(self._path))
