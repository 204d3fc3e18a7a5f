"""For any list and any order of results, edits, verbs, stops and faults, no line is lost or repeated."""

import random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from teaqueue.core.lines import key_of
from tests.simulation.rig import RESULTS
from tests.simulation.story import CRON, Story
from tests.support.folder import LONG

TEXTS = [b"a", b"ab", b"b", b"c", b"caf\xe9", b"d"]
OPTIONS = [
    b"",
    b"",
    b"",
    b" #tq: priority=9",
    b" #tq: hold",
    b" #tq: retries=1",
    b" #tq: at=2027-01-15T08:00:03Z",
    b" #tq: oops",
]
texts = st.sampled_from(TEXTS)
lines = st.builds(bytes.__add__, texts, st.sampled_from(OPTIONS))
listed_lines = lines | st.just(b"named #tq: id=x")
clients = st.integers(0, 1)
STEPS = [0]


class Machine(RuleBasedStateMachine):
    story = None

    @initialize(
        first=st.lists(listed_lines, max_size=10),
        cron=st.booleans(),
        seed=st.integers(0, 999),
        is_linux=st.booleans(),
        retries=st.integers(0, 1),
        has_links=st.booleans(),
        results=st.sampled_from([RESULTS, RESULTS, None]),
        copies=st.sampled_from(["apart", "in turn", "at once"]),
        is_local=st.booleans(),
    )
    def begin(self, first, cron, seed, is_linux, retries, has_links, results, copies, is_local):
        self.story = Story([*first, *[CRON] * cron], seed, is_linux, retries, has_links, results, copies)
        if is_local:
            self.story.with_local_callers()
        self.story.start()

    def check_invariants(self, *arguments):
        STEPS[0] += 1
        super().check_invariants(*arguments)

    @rule()
    def start_and_reconnect(self):
        self.story.start()

    @rule()
    def stop(self):
        self.story.stop()

    @rule(seconds=st.sampled_from([0.05, 0.6, 3]))
    def wait(self, seconds):
        self.story.wait(seconds)

    @rule()
    def sleep_for_a_minute(self):
        self.story.rig.now += 60

    @rule(
        results=st.lists(
            st.tuples(clients, st.integers(0, 2), st.sampled_from(["done"] * 4 + ["failed", "returned"])),
            min_size=1,
            max_size=4,
        )
    )
    def work(self, results):
        self.story.start()
        for client, choice, outcome in results:
            self.story.finish(self.story.rig.clients[client], choice, outcome)

    @rule(client=clients, choice=st.integers(0, 2))
    def finish_wherever_the_server_is(self, client, choice):
        self.story.finish(self.story.rig.clients[client], choice, "done")

    @rule(client=clients, how=st.sampled_from(["closed", "silent", "killed"]))
    def disconnect(self, client, how):
        self.story.disconnect(self.story.rig.clients[client], how)

    @rule(line=listed_lines)
    def append(self, line):
        self.story.append(line)

    @rule(seed=st.integers(0, 9), in_place=st.booleans())
    def reorder(self, seed, in_place):
        self.story.save(lambda old: random.Random(seed).sample(old, len(old)), in_place)

    @rule(line=lines, in_place=st.booleans())
    def change_options(self, line, in_place):
        self.story.save(
            lambda old: [line if key_of(other) == key_of(line) else other for other in old], in_place
        )

    @rule(text=texts, in_place=st.booleans())
    def delete(self, text, in_place):
        self.story.delete(text, in_place)

    @rule()
    def compact_the_journal(self):
        self.story.compact()

    @rule()
    def rotate_done(self):
        self.story.rotate()

    @rule(in_place=st.booleans())
    def rotate_the_results(self, in_place):
        self.story.rotate_results(in_place)

    @rule(line=lines, front=st.booleans())
    def add(self, line, front):
        self.story.verb("add", line, front=front)

    @rule(verb=st.sampled_from(["cancel", "retry", "redo", "front"]), text=texts)
    def verb_on_a_line(self, verb, text):
        self.story.verb(verb, text, running=True)

    @rule(text=texts)
    def put_a_cancelled_line_back(self, text):
        self.story.verb("put_back", text)

    @rule(verb=st.sampled_from(["tidy", "tidy", "pause", "resume"]))
    def verb_on_the_queue(self, verb):
        self.story.verb(verb)

    @rule(verb=st.sampled_from(["status", "list", "history"]))
    def look(self, verb):
        self.story.look(verb)

    @rule(line=lines, cut=st.sampled_from([0, 0.3, 0.5, 0.9]))
    def refill_beside_an_add(self, line, cut):
        self.story.refill_beside_an_add(line, cut)

    def _finish_one(self):
        self.story.finish(self.story.rig.clients[1], 0, "done")
        self.story.wait(0.3)

    @rule(in_place=st.booleans())
    def take_the_log_away_and_back(self, in_place):
        self.story.take_log_away_and_back(self._finish_one, in_place)

    @rule(name=st.sampled_from(["/work", "/renamed"]))
    def rename_the_folder(self, name):
        self.story.rename_folder(name)

    @rule()
    def unmount_for_a_while(self):
        self.story.unmount_for_a_while(self._finish_one)

    @rule()
    def delete_the_state(self):
        self.story.delete_state()

    @rule(text=texts, in_place=st.booleans())
    def delete_the_finished_one_of_two_copies(self, text, in_place):
        self.story.delete_finished_twin(text, in_place)

    @rule(in_place=st.booleans())
    def open_an_editor_or_save_its_old_buffer(self, in_place):
        self.story.save_old_buffer(in_place) if self.story.buffer is not None else self.story.open_editor()

    @rule(verb=st.sampled_from(["tidy", "cancel", "add"]), text=texts, in_place=st.booleans())
    def change_the_file_under_an_editor(self, verb, text, in_place):
        self.story.open_editor()
        self._finish_one()
        self.story.verb(verb, text, running=True)
        self.story.save_old_buffer(in_place)

    @rule(cuts_power=st.booleans())
    def crash_now(self, cuts_power):
        self.story.crash(cuts_power)

    @rule(writes=st.integers(0, 25), cuts_power=st.booleans())
    def crash_at_a_later_write(self, writes, cuts_power):
        self.story.disk.fuse, self.story.cuts_power = writes, cuts_power

    @rule(is_full=st.sampled_from([True, False, False]))
    def fill_or_free_the_disk(self, is_full):
        self.story.disk.is_full = is_full

    def teardown(self):
        if self.story:
            self.story.conclude()


@pytest.mark.timeout(1800)
def test_no_line_is_lost_or_repeated():
    wanted, examples = (100_000, 3000) if LONG else (5000, 200)
    run_state_machine_as_test(Machine, settings=settings(max_examples=examples, stateful_step_count=60))
    print(f"{STEPS[0]:,} steps")
    assert STEPS[0] >= wanted
