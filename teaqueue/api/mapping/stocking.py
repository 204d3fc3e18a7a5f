"""Bringing the queue in line with a call of `map`: it is to hold each item that has no result, once."""

import contextlib
import fcntl
import itertools
import json
import os
from collections.abc import Iterator

from teaqueue.api.caller import Caller
from teaqueue.api.choosing import choice_of
from teaqueue.api.composing import add_request, compose_all
from teaqueue.api.listing import texts_in
from teaqueue.api.mapping.fingerprint import Fingerprint
from teaqueue.api.mapping.items import Items
from teaqueue.api.mapping.kept import Kept
from teaqueue.api.mapping.maker import RECORD, Maker
from teaqueue.core.text import encode
from teaqueue.errors import Refused
from teaqueue.net.finding import running_address
from teaqueue.protocol import requests
from teaqueue.protocol.results import GetResults
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths

_BYTES_IN_AN_ADD = 64 * 1024 * 1024


def _is_json(text: str) -> bool:
    with contextlib.suppress(ValueError):
        json.loads(text)
        return True
    return False


class Stocking:
    def __init__(self, caller: Caller, paths: Paths, items: Items, kept: Kept) -> None:
        self._caller = caller
        self._paths = paths
        self._disk = Disk(paths)
        self._items = items
        self._kept = kept

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """Two programs that start together must not both add the items."""
        first = next(texts_in(self._caller, limit=1), None)
        if first is not None and not (self._disk.stamp(self._paths.in_state(RECORD)) and _is_json(first)):
            raise Refused(
                f"{self._paths.shown} has lines that map did not put there. It needs a queue of its own, "
                "so name a file that is new or empty."
            )
        self._add([])  # This creates the queue, or else completes what a crash has cut off.
        descriptor = self._disk.descriptor(self._paths.in_state("map.lock"), os.O_RDWR | os.O_CREAT)
        try:
            with contextlib.suppress(OSError):  # Some file systems have no locks.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def stock(self, code: Fingerprint, on_change: str) -> bool:
        """Returns whether any item has still to run."""
        is_shared, maker = (
            bool(running_address(self._paths)),
            Maker(self._disk, self._paths, self._kept.path, code),
        )
        if maker.has_changed or (maker.is_mixed and on_change == "rerun"):
            self._adopt(maker, on_change, is_shared)
        elif maker.lacks_values:
            maker.record(maker.is_mixed)
        queued, unwanted = set[str](), []
        texts = list(texts_in(self._caller))
        self._caller.call(GetResults().frame())  # After this, a line that the list lacks has its row.
        self._kept.catch_up()
        for text in texts:
            if (line := self._items.line_like(text)) and not self._kept.has(line):
                queued.add(line)
            else:
                unwanted.append(encode(text))
        if self._kept.is_complete:
            return False
        if unwanted and not is_shared:  # They are left from a call with other items, and may cost money.
            self._caller.call(requests.Cancel(choice=choice_of(unwanted, {})).frame())
        self._add(list(itertools.filterfalse(queued.__contains__, self._kept.lacking())))
        return True

    def note_unsteady(self, before: Fingerprint, after: Fingerprint) -> None:
        if before.values != after.values:
            with contextlib.suppress(OSError):
                Maker(self._disk, self._paths, self._kept.path, before).note_unsteady(after)

    def _adopt(self, maker: Maker, on_change: str, is_shared: bool) -> None:
        path = self._kept.path
        has_results = bool((stamp := self._disk.stamp(path)) and stamp.size)
        if has_results and on_change == "refuse":
            raise maker.refusal(os.path.relpath(path))
        if (
            is_shared
            and maker.is_known
            and (on_change == "rerun" or (maker.has_changed and on_change == "refuse"))
        ):
            raise Refused(
                f"other code is at work on {self._paths.shown}. Stop it first, "
                'or pass on_change="reuse" to work beside it.'
            )
        if has_results and on_change == "rerun":
            names = (f"{path}.{number}" for number in itertools.count(1))
            self._disk.rename(path, next(name for name in names if self._disk.stamp(name) is None))
            self._disk.sync_folder(os.path.dirname(path))
        if maker.has_changed or on_change == "rerun":  # It was the old code that failed.
            self._caller.call(requests.Retry(requests.Choice(all=True)).frame())
        maker.record(is_mixed=has_results and on_change == "reuse")

    def _add(self, lines: list[str]) -> None:
        """A list of any size, in requests that each stay well within the limit."""
        if len(lines) > 1 and sum(map(len, lines)) > _BYTES_IN_AN_ADD:
            self._add(lines[: len(lines) // 2])
            self._add(lines[len(lines) // 2 :])
        else:
            body = compose_all(list(map(str.encode, lines)), {})
            self._caller.call(add_request(body, front=False, unique=False))
