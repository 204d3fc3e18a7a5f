"""What backups select and refuse. test_verbs.py has the round trip."""

import os


def test_restore_selects_by_queue_and_state_and_skips_what_has_run_since(here):
    here.fill("a", "b #tq: hold", "c")
    here.fill("x", name="other.txt")
    here.teaqueue("backup", "create", "all.jsonl", "-q", "queue.txt", "-q", "other.txt")
    here.fill("a")
    here.fill(name="other.txt")
    here.server()
    here.client("--exit-when-done", "true").ends()
    here.teaqueue("backup", "restore", "all.jsonl", "-q", "queue.txt", "--state", "waiting")
    assert here.listed() == ["c"] and here.lines("other.txt") == []


def test_a_backup_replaces_only_a_backup_or_an_empty_file(here):
    here.fill("a #tq: hold")
    here.fill('{"queue": "mail", "to": "ada"}', name="other.txt")
    os.mkfifo(here / "pipe")
    for name in ("other.txt", "pipe"):
        assert "is not a backup" in here.teaqueue("backup", "create", name, code=2).err
    assert here.lines("other.txt") == ['{"queue": "mail", "to": "ada"}']
    here.fill(name="saved")
    for lines in (["a #tq: hold"], ["a", "b"], ["a", "b", "c"]):
        here.fill(*lines)
        here.teaqueue("backup", "create", "saved")
        assert len(here.lines("saved")) == len(lines)


def test_a_backup_cannot_choose_a_file_elsewhere(here):
    (here / "b.jsonl").write_text('{"queue": "../outside.txt", "state": "waiting", "line": "x"}\n')
    assert "-q" in here.teaqueue("backup", "restore", "b.jsonl", code=2).err
    assert not (here / "../outside.txt").exists()
