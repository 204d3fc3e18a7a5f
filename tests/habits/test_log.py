"""What git, sync tools and people do to done.txt, and running everything again."""

import pytest

from tests.support.folder import EIGHT, needs, wait_for

GIT = "git -c user.name=test -c user.email= "


def second_pass(here):
    here.fill(*EIGHT)
    here.teaqueue("run", "true")
    here.teaqueue("redo", "--all")


@pytest.mark.parametrize("meanwhile", ["teaqueue status", "teaqueue tidy", "teaqueue pause; teaqueue resume"])
@pytest.mark.parametrize(
    ("away", "back"),
    [
        ("mv done.txt ..", "mv ../done.txt ."),
        ("cp done.txt ..; : > done.txt", "cat ../done.txt > done.txt"),
        ("cp done.txt ..; sed -i '3,$d' done.txt", "cp ../done.txt done.txt"),
        pytest.param("mv done.txt ..; touch done.txt", "rsync --inplace ../done.txt .", marks=needs("rsync")),
    ],
)
def test_a_log_that_went_away_and_came_back_cancels_nothing(here, away, meanwhile, back):
    second_pass(here)
    here.shell(f"{away}; {meanwhile}; {back}")
    assert here.teaqueue("run", "cat").out.split() == EIGHT


@needs("git")
def test_git_stash_and_pop_during_a_second_pass(here, half_done):
    here.shell(f"touch done.txt; git init -q; git add done.txt; {GIT} commit -qm empty")
    second_pass(here)
    run = half_done(fill=False)
    here.shell(f"{GIT} stash")
    here.counts(done=0)
    here.shell(f"{GIT} stash pop")
    run.says("done.txt was replaced")
    here.release("4")
    run.ends()
    assert here.lines("started") == EIGHT


@needs("git")
@pytest.mark.parametrize("look", ["status", "list", "top --once", "history", "backup create ../saved.jsonl"])
def test_a_look_on_another_branch_does_not_undo_a_finished_list(here, look):
    here.fill("other")
    here.shell(f"git init -qb other; git add queue.txt; {GIT} commit -qm other; git checkout -qb main")
    here.fill(*EIGHT)
    here.teaqueue("run", "--no-rewrite", "true")
    here.shell(f"git add queue.txt done.txt; {GIT} commit -qm all")
    here.shell(f"git checkout -q other; teaqueue {look}; git checkout -q main")
    assert here.teaqueue("run", "--no-rewrite", "cat").out == ""


@pytest.mark.parametrize("is_served", [False, True])
def test_an_append_counts_but_a_longer_file_in_the_logs_place_does_not(here, is_served):
    here.fill("a", "b #tq: hold", "c #tq: hold")
    here.teaqueue("run", "--no-rewrite", "true")
    if is_served:
        here.server("--no-rewrite")
    here.shell("echo b >> done.txt; teaqueue resume; { cat done.txt; echo c; } > new; mv new done.txt")
    assert here.listed() == ["c"]


def test_taking_one_entry_out_of_the_log_redoes_that_line_and_a_strange_one_cancels_none(here):
    here.fill(*EIGHT[:4])
    here.teaqueue("run", "--no-rewrite", "true")
    here.append("5")
    here.shell("sed -i s/2/5/ done.txt")
    again = here.teaqueue("run", "--no-rewrite", "cat")
    assert again.out == "2\n5\n" and "1 of its entries" in again.err
    here.shell("sed -i /4/d done.txt")
    assert here.teaqueue("run", "--no-rewrite", "cat").out == "4\n"
    (here / "done.txt").unlink()
    assert here.teaqueue("run", "--no-rewrite", "cat").out.split() == EIGHT[:5]


def test_going_back_to_a_log_does_not_revive_entries_that_a_rewrite_has_used(here):
    for log in ("done.txt", "other.txt", "done.txt", "other.txt"):
        here.fill("a")
        assert here.teaqueue("run", "--done", log, "cat").out == "a\n"


def test_until_the_first_run_the_log_may_be_edited_freely(here):
    here.fill("a", name="done.txt")
    here.fill("a", "b")
    here.teaqueue("add", "c")
    here.shell("sed -i s/a/b/ done.txt")
    assert here.teaqueue("run", "cat").out == "a\nc\n"


def test_counts_belong_to_their_log(here):
    here.fill(*"abc")
    here.fill("b", name="c.done")
    ran = [here.teaqueue("run", "--no-rewrite", "--done", f"{log}.done", "cat").out.split() for log in "abac"]
    assert ran == [[*"abc"], [*"abc"], [], [*"ac"]]


def test_a_log_that_was_only_renamed_is_still_only_a_log(here):
    second_pass(here)
    (here / "done.txt").rename(here / "log.txt")
    assert here.teaqueue("run", "--done", "log.txt", "cat").out.split() == EIGHT


@pytest.mark.parametrize("flags", [[], ["--no-rewrite"]])
def test_redo_all_brings_back_the_first_order_and_options(here, flags):
    listed = ["low #tq: priority=1 meta.k='a b'", "plain", "high #tq: priority=9 id=h"]
    here.fill(*listed, "freed #tq: hold retries=2")
    here.teaqueue("run", *flags, "true")
    here.shell("sed -i 's/hold //' queue.txt; teaqueue add later")
    here.teaqueue("run", *flags, "true")
    if not flags:
        assert here.lines(".teaqueue/queue.txt/first.txt") == [*listed, "freed #tq: hold retries=2"]
        assert "teaqueue redo --all" in here.teaqueue("run", "true").err
    here.teaqueue("redo", "--all")
    assert here.lines()[-5:] == [*listed, "freed #tq: retries=2", "later"]


def test_first_txt_starts_afresh_once_the_queue_was_empty(here):
    for lines in (["a"], ["b", "c"]):
        here.fill(*lines)
        here.teaqueue("run", "true")
        assert here.lines(".teaqueue/queue.txt/first.txt") == lines


@needs("git")
@pytest.mark.parametrize("committed", [[], ["other #tq: hold"]])
def test_git_stash_and_pop_of_the_queue_itself(here, half_done, committed):
    here.fill(*committed)
    here.shell(f"git init -q; git add queue.txt; {GIT} commit -qm other")
    run = half_done("--wait")
    wait_for(lambda: list(here.path.glob(".teaqueue/*/seen-*")))
    here.shell(f"{GIT} stash")
    wait_for(lambda: not list(here.path.glob(".teaqueue/*/seen-*")))
    here.release("4")
    here.reaches("done.txt", 4)
    here.shell(f"{GIT} stash pop")
    run.says("is back as it was")
    assert here.reaches("done.txt", 8) == here.lines("started") == EIGHT


def test_a_finished_line_that_is_deleted_and_put_back_in_its_place_runs_again(here):
    here.fill("a", "b #tq: hold")
    server, _ = here.server(), here.client()
    here.reaches("done.txt", 1)
    here.fill("b #tq: hold")
    server.says("1 removed")
    here.fill("a", "b #tq: hold")
    assert here.reaches("done.txt", 2) == ["a", "a"]


def test_a_log_that_is_deleted_after_a_crash_is_named_as_the_cause_of_repeats(here, half_done):
    half_done().crash()
    (here / "done.txt").unlink()
    assert "done.txt was deleted or edited" in here.teaqueue("status").err
