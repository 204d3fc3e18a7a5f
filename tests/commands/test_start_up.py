"""What a command loads, and that the short way to our modules never runs stale code."""

import compileall
import os
import shutil
import sys

import pytest

from tests.support.folder import ROOT

UNUSED = {"click", "dataclasses", "inspect", "ssl", "asyncio", "rich", "teaqueue.engine.verbs.table"}


def imported_by(here, *words):
    done = here.start(sys.executable, "-X", "importtime", "-m", "teaqueue", *words).ends()
    return {row.rpartition("|")[2].strip() for row in done.err.splitlines() if row.startswith("import time")}


def test_a_plain_run_imports_nothing_that_only_other_work_needs(here):
    here.fill("a", "b")
    imported = imported_by(here, "run", "--port=0", "-j2", "--retries", "1", "echo", "{}")
    assert "teaqueue.server.server" in imported and not imported & UNUSED


@pytest.mark.parametrize("change", ["size", "time", "folder"])
def test_changed_or_moved_source_is_what_runs(here, change):
    package = shutil.copytree(
        ROOT / "teaqueue", here.path / "old/teaqueue", ignore=shutil.ignore_patterns("*.pyc")
    )
    source = package / "cli/verbs/token.py"
    program = "import sys\nprint('{}', sys._getframe().f_code.co_filename)\nsys.exit()\n"
    source.write_text(program.format("old"))
    compileall.compile_file(source, quiet=1)
    before = source.stat().st_mtime
    word = {"size": "longer", "time": "new", "folder": "old"}[change]
    source.write_text(program.format(word))
    os.utime(source, (before, before + 5 * (change == "time")))
    folder = package.parent.rename(here.path / "new") if change == "folder" else package.parent
    said = here.start(sys.executable, "-m", "teaqueue", "token", cwd=folder).ends().out
    assert said == f"{word} {folder}/teaqueue/cli/verbs/token.py\n"
