import os
import queue
import threading
from unittest import mock

import pytest
import watchfiles

from teaqueue.server import watcher
from teaqueue.storage.disk import Disk
from tests.support.folder import PATIENCE, wait_for


@pytest.mark.parametrize("has_events", [True, False])
def test_each_way_of_writing_the_queue_gives_a_hint(tmp_path, monkeypatch, has_events):
    (tmp_path / "elsewhere").mkdir()
    (target := tmp_path / "elsewhere/list").write_text("a\n")
    (path := tmp_path / "queue.txt").symlink_to(target)
    monkeypatch.setattr(watcher, "_LOOKS_BEFORE_EVENTS", 0)
    if not has_events:
        monkeypatch.setattr(watchfiles, "watch", mock.Mock(side_effect=OSError("too many watches")))
    hints = queue.SimpleQueue()
    watching = watcher.Watcher(Disk(), str(path), lambda: hints.put(path.read_text()))
    (thread := threading.Thread(target=watching.run)).start()

    def hints_at(text):
        while hints.get(timeout=PATIENCE) != text:
            pass

    try:
        hints_at("a\n")
        (target.parent / os.fsdecode(b"\xff")).touch()
        with open(target, "a") as file:
            file.write("b\n")
        hints_at("a\nb\n")
        for text, replaced in (("c\n", target), ("d\n", path)):
            (tmp_path / "new").write_text(text)
            (tmp_path / "new").replace(replaced)
            hints_at(text)
    finally:
        watching.stop()
        thread.join(PATIENCE)
    assert not thread.is_alive()


def test_events_give_a_hint_even_if_the_stamp_is_the_same_and_log_nothing(tmp_path, monkeypatch, caplog):
    (path := tmp_path / "jobs.txt").touch()
    caplog.set_level("INFO")
    monkeypatch.setattr(watcher, "_LOOKS_BEFORE_EVENTS", 0)
    monkeypatch.setattr(Disk, "stamp", lambda *_: None)
    watching = watcher.Watcher(Disk(), str(path), (hinted := threading.Event()).set)
    (thread := threading.Thread(target=watching.run)).start()
    try:
        wait_for(lambda: path.write_text("a") and hinted.is_set())
    finally:
        watching.stop()
        thread.join(PATIENCE)
    assert not thread.is_alive() and not caplog.records
