"""The record of which code has made a map's results."""

import contextlib
import json
import os
import sys

from teaqueue.api.mapping.fingerprint import Fingerprint
from teaqueue.errors import Refused
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

RECORD = "map.json"  # In the state folder.
_PYTHON = "{}.{}".format(*sys.version_info)


class Maker:
    def __init__(self, disk: Disk, paths: Paths, results: str, ours: Fingerprint) -> None:
        self._disk = disk
        self._path = paths.in_state(RECORD)
        self._results = paths.name_for(results)
        self._ours = ours
        self._theirs: Fingerprint | None = None
        self._python = _PYTHON
        self._unsteady: set[str] = set()  # Values that running the function changes, as it does a counter.
        self.is_mixed = False  # Some results are from code before the recorded one.
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError, KeyError, RecursionError):
            reader = disk.open(self._path)
            record = json.loads(reader.read(0, reader.stamp().size))
            if record["results"] == self._results:
                self._python, self.is_mixed = record["python"], record["is_mixed"]
                self._theirs = Fingerprint(dict(record["code"]), dict(record["values"]))
                self._unsteady = set(record.get("unsteady", ()))

    @property
    def is_known(self) -> bool:
        return self._theirs is not None

    @property
    def has_changed(self) -> bool:
        return self._theirs is None or self._theirs.code != self._ours.code or bool(self._changed_values())

    @property
    def lacks_values(self) -> bool:
        """Whether the function reads some that are not on record, and so could change unnoticed."""
        return self._theirs is not None and not self._ours.values.keys() <= self._theirs.values.keys()

    def _changed_values(self) -> list[str]:
        then = self._theirs.values if self._theirs else {}
        changed = (name for name, value in self._ours.values.items() if then.get(name, value) != value)
        return [name for name in changed if name not in self._unsteady]

    def refusal(self, results: str) -> Refused:
        return Refused(
            f"{results} has results, and {self._change()}. "
            'Pass on_change="reuse" to keep them, or on_change="rerun" to run every item again.'
        )

    def _change(self) -> str:
        if self._theirs is None:
            return "it is not known which code has made them"
        if self._python != _PYTHON:
            return f"the code that made them ran on Python {self._python}, so it cannot be compared with this"
        if self._theirs.code == self._ours.code:
            return f"{' and '.join(self._changed_values()[:5])} had another value when they were made"
        then, now = self._theirs.code, self._ours.code
        names = [name for name in now if now[name] != then.get(name)] or list(then.keys() - now.keys())
        return f"the code has changed since they were made: {', '.join(names[:5])}"

    def note_unsteady(self, after: Fingerprint) -> None:
        """`after` is from the end of the call whose start gave ours."""
        changed = {name for name, _ in self._ours.values.items() ^ after.values.items()}
        if not (self.has_changed or changed <= self._unsteady):
            self._unsteady |= changed
            self.record(self.is_mixed)

    def record(self, is_mixed: bool) -> None:
        record = {"results": self._results, "python": _PYTHON, "is_mixed": is_mixed, **self._ours._asdict()}
        record["unsteady"] = sorted(self._unsteady)
        self._disk.create(self._path + ".new", [json.dumps(record).encode()])
        self._disk.rename(self._path + ".new", self._path)
        self._disk.sync_folder(os.path.dirname(self._path))
