"""The examples of the first release's manual, word for word, still run."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("released").glob("*.py")), ids=lambda path: path.stem
)
def test_a_released_example(here, path):
    here.python(path.read_text()).ends()
    assert list(here.path.glob(".teaqueue/*/journal"))
