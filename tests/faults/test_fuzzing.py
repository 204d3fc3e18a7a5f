import importlib.util
import os
import sys

import pytest

from tests.support.folder import LONG, ROOT

# The runs of each target in tests/faults/fuzzing: usually, and with TEAQUEUE_LONG=1.
RUNS = {
    "answers": (500, 5000),
    "arguments": (1500, 20_000),
    "backups": (1000, 15_000),
    "client": (3000, 60_000),
    "facts": (1000, 15_000),
    "flags": (2000, 30_000),
    "ids": (200, 3000),
    "lists": (2000, 20_000),
    "maps": (1000, 15_000),
    "options": (10_000, 150_000),
    "protocol": (1000, 10_000),
    "quoting": (150, 2000),
    "results": (2000, 20_000),
    "shell": (800, 12_000),
    "state": (500, 8000),
    "tables": (3000, 40_000),
    "values": (2000, 20_000),
    "web": (200, 3000),
}


def test_every_target_is_run():
    targets = {
        path.stem for path in (ROOT / "tests/faults/fuzzing").glob("*.py") if "\nSEEDS" in path.read_text()
    }
    assert targets == RUNS.keys()


@pytest.mark.skipif(not (importlib.util.find_spec("atheris") or os.environ.get("CI")), reason="needs atheris")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("target", RUNS)
def test_no_input_breaks_a_parser(here, target):
    runs = RUNS[target][LONG]
    flags = [f"-runs={runs}", "-seed=1", "-timeout=60", f"-artifact_prefix={here.path}/"]
    fuzzer = here.start(sys.executable, "-m", "tests.faults.fuzz", target, *flags, cwd=ROOT)
    assert f"Done {runs} runs" in fuzzer.ends(seconds=1700).err
