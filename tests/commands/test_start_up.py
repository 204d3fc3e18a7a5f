"""What a command loads, and that the cache of bytecode never runs stale code."""

import os
import re
import shutil
import sys

import pytest

from tests.support.folder import ROOT

UNUSED = {
    "click",
    "dataclasses",
    "datetime",
    "inspect",
    "ssl",
    "asyncio",
    "rich",
    "teaqueue.engine.verbs.table",
}


def imported_by(here, *words):
    done = here.start(sys.executable, "-X", "importtime", "-m", "teaqueue", *words).ends()
    return {row.rpartition("|")[2].strip() for row in done.err.splitlines() if row.startswith("import time")}


def test_a_plain_run_imports_nothing_that_only_other_work_needs(here):
    here.fill("a", "b")
    imported = imported_by(here, "run", "--port=0", "-j2", "--retries", "1", "echo", "{}")
    assert "teaqueue.server.server" in imported and not imported & UNUSED


@pytest.fixture
def copy(here):
    """Runs a copy of the package, whose `run` first prints a word."""
    package = shutil.copytree(ROOT / "teaqueue", here / "teaqueue", ignore=shutil.ignore_patterns("*.pyc"))
    source = package / "cli/shared/stopping.py"
    source.write_text(source.read_text() + "print('old', flush=True)\n")
    environment = {"XDG_CACHE_HOME": str(here / "cache"), "PYTHONDONTWRITEBYTECODE": ""}

    def run():
        here.fill("line")
        ended = here.start(
            sys.executable, "-v", "-m", "teaqueue", "run", "--port=0", "cat", env=environment
        ).ends()
        is_cached = not re.search(r"code object from .*stopping", ended.err)
        return ended.out.split(), is_cached

    assert [run(), run()] == [(["old", "line"], False), (["old", "line"], True)]
    return run, source, next((here / "cache").glob("teaqueue/*.code"))


def test_changed_source_is_what_runs(copy):
    run, source, _ = copy
    before = source.stat().st_mtime
    source.write_text(source.read_text().replace("'old'", "'new'"))
    os.utime(source, (before + 5, before + 5))
    assert [run(), run()] == [(["new", "line"], False), (["new", "line"], True)]


@pytest.mark.parametrize(
    "harm",
    [
        lambda cache: cache.write_bytes(b""),
        lambda cache: cache.write_bytes(cache.read_bytes().replace(b"old", b"odd")),
        lambda cache: cache.chmod(0o666),
    ],
)
def test_a_cache_that_is_damaged_or_open_to_others_is_made_anew(copy, harm):
    run, _, cache = copy
    harm(cache)
    assert [run(), run()] == [(["old", "line"], False), (["old", "line"], True)]
