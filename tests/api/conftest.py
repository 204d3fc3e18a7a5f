import pytest

from teaqueue import Queue


@pytest.fixture
def queue(here, monkeypatch):
    monkeypatch.chdir(here.path)
    return Queue("queue.txt")
