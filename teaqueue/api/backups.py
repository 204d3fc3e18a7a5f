"""Backups: JSON Lines, with an object for each line of each queue."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from teaqueue.api.caller import Caller
from teaqueue.api.json_items import read_values
from teaqueue.api.listing import json_lines, list_request
from teaqueue.api.naming import name_of
from teaqueue.core.counting import subtract
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lines import MARKER, MAX_LINE_BYTES, compose, keys_of
from teaqueue.core.text import encode
from teaqueue.core.values import STATES, check_states
from teaqueue.errors import Refused, explain
from teaqueue.protocol.replies import ListPage
from teaqueue.protocol.requests import GetStatus, Restore
from teaqueue.protocol.status import Status
from teaqueue.storage.disk import Disk

Rows = list[tuple[str, bytes]]  # State and line.
_LONGEST_ROW = 7 * MAX_LINE_BYTES  # JSON can take six bytes for one.
_START = re.compile(rb'\Z|\{"queue": "(?:[^"\\]|\\.)*", "line": "')  # Of what `create` writes.
_START_BYTES = 65536


def _name(caller: Caller) -> str:
    if caller.paths:
        return name_of(caller.target)
    return os.path.basename(Status.read(caller.call(GetStatus().frame())).queue)


def _pages(caller: Caller) -> Iterator[ListPage]:
    return map(ListPage.read, caller.pages(list_request(STATES)))


def _objects(caller: Caller) -> Iterator[str]:
    name = _name(caller)
    for page in _pages(caller):
        if any(note.get("problem", "").startswith("it is over") for note in page.notes.values()):
            raise Refused(f"{name} has a line over 16 MiB, which a backup cannot hold. Remove it first.")
        yield json_lines(page, with_words=True, queue=name)  # They restore exactly, even if they are wrong.


def _may_replace(path: str) -> bool:
    """Only a backup or an empty file. Anything else may well be another queue."""
    if not os.path.isfile(path):
        return not os.path.exists(path)
    with open(path, "rb") as file:
        return bool(_START.match(file.read(_START_BYTES)))


def create(callers: Sequence[Caller], path: str) -> int:
    """The file appears whole or not at all, and only its owner may read it."""
    disk, partial, count = Disk(), f"{path}.{os.getpid()}.part", 0
    for caller in callers:
        if caller.paths and disk.resolve(path) in map(
            disk.resolve, (caller.paths.queue, caller.paths.default_done)
        ):
            raise Refused(f"{path} is a file of the queue itself. Name another, or choose the queue with -q.")

    def pieces() -> Iterator[bytes]:
        nonlocal count
        for rows in itertools.chain.from_iterable(map(_objects, callers)):
            count += rows.count("\n")
            yield rows.encode()

    try:
        if not _may_replace(path):
            raise Refused(f"{path} exists and is not a backup. Name another file, or choose a queue with -q.")
        disk.make_folder(folder := os.path.dirname(path) or ".")
        os.close(os.open(partial, os.O_WRONLY | os.O_CREAT, 0o600))
        disk.create(partial, pieces())
        disk.rename(partial, path)
        disk.sync_folder(folder)
    except OSError as error:
        raise Refused(f"cannot write the backup ({explain(error)}). Name another place for it.") from None
    finally:
        with contextlib.suppress(OSError):
            disk.remove(partial)
    return count


def _items_in(path: str) -> Iterator[Any]:
    """A row at a time while they are as `create` writes them, which takes a third of the time and memory."""
    import orjson

    try:
        with open(path, "rb") as file:
            count, row = 0, b""
            while row := file.readline(_LONGEST_ROW):
                if len(row) == _LONGEST_ROW and row.startswith(b"{"):
                    raise Refused(
                        f"{path} item {count + 1}: a line cannot be over 16 MiB. Nothing was restored."
                    )
                try:
                    item = orjson.loads(row)
                except orjson.JSONDecodeError:
                    break
                if type(item) is not dict:
                    break
                # A further name may be a repeated one, which only the strict reader refuses.
                names = len(item) + (len(labels) if type(labels := item.get("meta")) is dict else 0)
                yield item if row.count(b'":') == names else next(read_values(row, path))
                count += 1
            else:
                return
            # In place of the rows that were read, so that a fault has its true line number.
            rest = b"{}\n" * count + row + file.read()
    except OSError as error:
        raise Refused(f"cannot read {explain(error)}. See the backups with: teaqueue backup list") from None
    yield from itertools.islice(read_values(rest, path), count, None)


def load(path: str) -> dict[str, Rows]:
    """The rows of each queue. Nothing is restored from a file that has a fault."""
    queues: dict[str, Rows] = {}
    for number, item in enumerate(_items_in(path), 1):
        name, state, text = map((item if type(item) is dict else {}).get, ("queue", "state", "line"))
        if not (type(name) is str and type(text) is str and state in STATES):
            raise Refused(f"{path} item {number} lacks a queue, a state or a line. Is it a teaqueue backup?")
        try:
            queues.setdefault(name, []).append((sys.intern(state), _line(text, item.get("options"))))
        except Refused as error:
            raise Refused(f"{path} item {number}: {error} Nothing was restored.") from None
    return queues


def _line(text: str, words: object) -> bytes:
    if not isinstance(words, str):
        return compose(encode(text))
    compose(line := encode(text) + MARKER + encode(words))
    return line


def pick(queues: dict[str, Rows], name: str, must_match: bool) -> Rows:
    """The queue of that name, or else the only one there is."""
    for is_same in (os.path.normpath, os.path.basename):
        if len(found := [rows for other, rows in queues.items() if is_same(other) == is_same(name)]) == 1:
            return found[0]
    if len(queues) > 1 or must_match:
        raise Refused(f"the backup has no queue {name}. It has: {', '.join(queues) or 'none'}.")
    return next(iter(queues.values()), [])


def _group(state: str) -> str:
    return state if state in ("done", "cancelled") else "left"


def restore(caller: Caller, rows: Rows, states: str | Iterable[str]) -> int:
    wanted = [states] if isinstance(states, str) else list(states) or STATES
    check_states(wanted)
    caller.call(Restore("waiting").frame())  # Creates the file.
    present: dict[str, Counter[bytes]] = {"left": Counter(), "done": Counter(), "cancelled": Counter()}
    for page in _pages(caller):
        present[_group(page.state)].update(keys_of(unjoin_lines(page.body)))
    keys = keys_of([line for _, line in rows])
    # A line that has been done since the backup is not missing.
    done_then = Counter(key for key, (state, _) in zip(keys, rows, strict=True) if state == "done")
    present["left"].update(present["done"] - done_then)
    missing: dict[str, list[bytes]] = {"done": [], "cancelled": [], "waiting": [], "failed": []}
    counts = {state: present[_group(state)] for state in STATES}
    for key, (state, line) in zip(keys, rows, strict=True):
        if key in counts[state]:
            subtract(counts[state], [key])
        elif state in wanted:
            missing.get(state, missing["waiting"]).append(line)
    for state, lines in missing.items():
        if lines:
            caller.call(Restore(state, join_lines(lines)).frame())
    return sum(map(len, missing.values()))
