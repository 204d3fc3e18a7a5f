import os
import queue
import sys
import threading

import pytest

from teaqueue import system
from teaqueue.server import watcher
from tests.support.folder import PATIENCE


@pytest.mark.parametrize("has_events", [True, False])
def test_each_way_of_writing_the_queue_gives_a_hint(tmp_path, monkeypatch, has_events):
    (tmp_path / "elsewhere").mkdir()
    (target := tmp_path / "elsewhere/list").write_text("a\n")
    (path := tmp_path / "queue.txt").symlink_to(target)
    monkeypatch.setattr(watcher, "_LOOKS_BEFORE_EVENTS", 0)
    if not has_events:
        monkeypatch.setattr(system, "folder_events", lambda _: None)
    hints = queue.SimpleQueue()
    watching = watcher.Watcher(str(path), lambda: hints.put(path.read_text()))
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


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_events_give_a_hint_for_the_queue_alone_even_if_its_stamp_is_the_same(tmp_path, monkeypatch):
    (path := tmp_path / "jobs.txt").touch()
    looks, look = queue.SimpleQueue(), watcher.Watcher._look
    monkeypatch.setattr(watcher, "_LOOKS_BEFORE_EVENTS", 0)
    monkeypatch.setattr(watcher.Watcher, "_look", lambda self, named: looks.put(named) or look(self, named))
    watching = watcher.Watcher(str(path), lambda: None)
    (thread := threading.Thread(target=watching.run)).start()
    try:
        assert looks.get(timeout=PATIENCE) is False
        (tmp_path / "old-jobs.txt").touch()
        assert looks.get(timeout=PATIENCE) is False
        os.close(os.open(path, os.O_WRONLY))
        while not looks.get(timeout=PATIENCE):
            pass
    finally:
        watching.stop()
        thread.join(PATIENCE)
