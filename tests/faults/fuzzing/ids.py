"""The index of ids: whatever the file has, and whatever has become of the index."""

import sqlite3

from teaqueue.core.lines import given_id, split_options
from teaqueue.storage import id_index
from teaqueue.storage.disk import Disk
from teaqueue.storage.paths import Paths
from tests.faults.fuzzing.common import JSON_WORDS, scratch

id_index._UNINDEXED_BYTES = 30
PATHS = Paths(scratch("queue.txt"))
scratch(PATHS.state).mkdir(parents=True)
FILES = {"queue": id_index.Source(PATHS.queue)}
DATABASE = scratch(PATHS.in_state("ids.db"))


def check(data):
    """The file, what is appended to it, and what the index then says of itself, with a NUL between them."""
    first, more, state, *_ = *data.split(b"\0"), b"", b""
    DATABASE.unlink(missing_ok=True)
    _check_lookups(first)
    _check_lookups(first + more)
    if state and DATABASE.exists():
        with sqlite3.connect(DATABASE) as database:
            database.execute("update files set state = ?", [state.decode(errors="replace")])
        database.close()
        _check_lookups(first + more)


def _check_lookups(content):
    scratch(PATHS.queue).write_bytes(content)
    rows = [(row, split_options(row)[1]) for row in content.split(b"\n")]
    index = id_index.IdIndex(Disk(), PATHS)
    for wanted in sorted({"a", *(line_id for _, line_id in rows if line_id)})[:3]:
        found = index.find(wanted, FILES, is_late=lambda: False)["queue"]
        assert [row for _, row in found] == [row for row, own in rows if wanted in (own, given_id(own))]
        assert all(content.startswith(row, offset) for offset, row in found)


SEEDS = [
    b"one #tq: id=a\ntwo #tq: hold id='b c'\r\nthree #tq: id=a+again-0123456789ab\nfo"
    b'\0ur #tq: id="it\'s"\n\0[14,"",1,2,3]',
    b"x #tq: id=a\\b\ny #tq: ID=a'b'c",
]
WORDS = [*JSON_WORDS, b" #tq: id=", b"+again-0123456789ab"]
