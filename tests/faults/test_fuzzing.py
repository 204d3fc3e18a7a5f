import importlib.util
import os
import sys

import pytest

from tests.support.folder import LONG, ROOT


@pytest.mark.skipif(not (importlib.util.find_spec("atheris") or os.environ.get("CI")), reason="needs atheris")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("target", "runs"), [("options", 30_000), ("protocol", 3000), ("state", 2000), ("results", 5000)]
)
def test_no_input_crashes_a_parser(here, target, runs):
    runs *= 10 if LONG else 1
    words = [
        sys.executable,
        "-m",
        "tests.faults.fuzz",
        target,
        f"-runs={runs}",
        "-seed=1",
        "-timeout=20",
        f"-artifact_prefix={here.path}/",
    ]
    assert f"Done {runs} runs" in here.start(*words, cwd=ROOT).ends(seconds=1700).err
