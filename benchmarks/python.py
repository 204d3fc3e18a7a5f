"""The Python API beside the standard library: map, single adds, and get."""

import contextlib
import sqlite3
import time

from benchmarks.harness import Sample, numbered


def sqlite_inserts(count: int = 3000) -> Sample:
    with contextlib.closing(sqlite3.connect("jobs.db", isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE jobs (id INTEGER PRIMARY KEY, line)"
        )
        started = time.perf_counter()
        for text in numbered(count):
            database.execute("INSERT INTO jobs (line) VALUES (?)", (text,))
        return Sample(time.perf_counter() - started, lines=count)
