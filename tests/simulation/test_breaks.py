"""The simulation must notice when an fsync is taken out, or two writes change places."""

import sys

import pytest

from teaqueue.core.joined import join_lines
from teaqueue.engine.dispatcher import Dispatcher
from teaqueue.engine.engine import Engine
from teaqueue.engine.recorder import Recorder
from teaqueue.engine.results import Results
from teaqueue.engine.rewriter import Rewriter
from tests.simulation.disk import FakeDisk
from tests.simulation.test_every_write import live_a_day, live_an_evening, new_story, writes_in_a_day

# What is not synced, and the functions that are running when it should be.
FSYNCS = {
    "the journal, before done.txt": ("_sync", "Recorder.commit", "Journal.write"),
    "done.txt": ("_sync", "Entries.append_unlogged"),
    "the folder of a new done.txt": ("sync_folder", "Entries.append_unlogged"),
    "the results": ("_sync", "Results.append_unsaved"),
    "the folder of a new results file": ("sync_folder", "Results.append_unsaved"),
    "the pieces of a large result": ("_sync", "Uploads.sync"),
    "the folder of those pieces": ("sync_folder", "Uploads.sync"),
    "a snapshot of the journal": ("_sync", "Journal._replace"),
    "the folder of that snapshot": ("sync_folder", "Journal._replace"),
    "the rewritten queue": ("_sync", "Rewriter._swap", "FakeDisk.create"),
    "its folder, before the intent": ("sync_folder", "Rewriter._swap"),
    "the intent": ("_sync", "Rewriter._swap", "Journal.write"),
    "the folders, after the swap": ("sync_folder", "Rewriter._conclude"),
    "the record of an append": ("_sync", "Appender.append", "Journal.write"),
    "an append to the queue": ("_sync", "Appender._write"),
}


def running_functions():
    frame, names = sys._getframe(), set()
    while frame := frame.f_back:
        names.add(frame.f_code.co_qualname)
    return names


def is_noticed(writes, live=live_a_day, cuts_power=True):
    for seed in range(60):
        for write in range(seed % 3, writes, 3):
            story = new_story(seed, is_linux=True)
            story.disk.fuse, story.cuts_power = write, cuts_power
            try:
                live(story)
                story.conclude()
            except AssertionError:
                return True
    return False


@pytest.mark.parametrize("name", FSYNCS)
def test_without_an_fsync(name, monkeypatch):
    writes, (method, *callers) = writes_in_a_day(is_linux=True), FSYNCS[name]
    real = getattr(FakeDisk, method)
    monkeypatch.setattr(
        FakeDisk, method, lambda *given: running_functions().issuperset(callers) or real(*given)
    )
    assert is_noticed(writes)


def test_without_the_fsync_of_a_deferred_add(monkeypatch):
    real = FakeDisk._sync
    monkeypatch.setattr(
        FakeDisk, "_sync", lambda *given: "Adder._defer" in running_functions() or real(*given)
    )
    assert is_noticed(writes_in_a_day(is_linux=True), live_an_evening)


def log_before_the_journal(monkeypatch):
    flush = Recorder.flush

    def early(recorder):
        if data := join_lines(recorder.ledger.unlogged):
            log, end = recorder.entries.log, recorder.ledger.log_end
            log.append(end, [data], log.present(end, [data]) or 0)
        flush(recorder)

    monkeypatch.setattr(Recorder, "flush", early)


def log_before_the_results(monkeypatch):
    append = Results.append_unsaved
    monkeypatch.setattr(Results, "append_unsaved", lambda results: None)
    commit = Recorder.commit
    monkeypatch.setattr(
        Recorder, "commit", lambda recorder, board: (commit(recorder, board), append(recorder.results))
    )


def remove_an_upload_before_the_journal_is_synced(monkeypatch):
    append = Results.append_unsaved
    monkeypatch.setattr(
        Results, "append_unsaved", lambda results: (append(results), results.uploads.remove_used())
    )


def acknowledge_before_the_commit(monkeypatch):
    commit = Engine.commit
    monkeypatch.setattr(
        Engine, "commit", lambda engine, **how: (engine.clients.acknowledge(), commit(engine, **how))
    )


def send_before_the_lease_is_written(monkeypatch):
    flush = Recorder.flush
    monkeypatch.setattr(
        Recorder,
        "flush",
        lambda recorder: Dispatcher.hand_out.__qualname__ in running_functions() or flush(recorder),
    )


def checkpoint_before_the_swap(monkeypatch):
    swap = Rewriter._swap

    def early(rewriter, *given):
        rewriter._recorder.ledger.set_checkpoint(mark=rewriter._recorder.ledger.log_end)
        return swap(rewriter, *given)

    monkeypatch.setattr(Rewriter, "_swap", early)


@pytest.mark.parametrize(
    "swap",
    [
        log_before_the_journal,
        log_before_the_results,
        remove_an_upload_before_the_journal_is_synced,
        acknowledge_before_the_commit,
        send_before_the_lease_is_written,
        checkpoint_before_the_swap,
    ],
)
def test_with_two_writes_swapped(swap, monkeypatch):
    writes = writes_in_a_day(is_linux=True)
    swap(monkeypatch)
    assert is_noticed(writes, cuts_power=swap is not send_before_the_lease_is_written)
