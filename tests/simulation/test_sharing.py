"""needs, slots, barriers and limits, through any edits, kills and clients."""

import itertools
import json
import random
from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from teaqueue.core.lines import key_of, split_options
from teaqueue.protocol.work import Facts
from tests.simulation.rig import DONE, QUEUE, RESULTS, Rig
from tests.support.folder import LONG

WORDS = [
    b"",
    b"",
    b"",
    b"needs=gpu",
    b"needs=gpu,big",
    b"slots=2",
    b"slots=3 needs=gpu",
    b"barrier",
    b"priority=9",
]
WORDS += [b"priority=2", b"barrier slots=2", b"retries=1", b"hold"]
RATE, CATCH_UP = 2.0, 0.02
sites, words = st.integers(0, 2), st.sampled_from(WORDS)
abilities = st.tuples(st.integers(1, 4), st.integers(0, 2), st.sampled_from([(), ("gpu",), ("gpu", "big")]))


def with_words(key, words):
    return key + b" #tq: " + words if words else key


def needs_of(options):
    return set(options.needs.split(",")) if options.needs else set()


class Machine(RuleBasedStateMachine):
    rig = None

    @initialize(
        first=st.lists(st.tuples(sites, words), max_size=14),
        clients=st.lists(abilities, min_size=1, max_size=3),
        at_once=st.sampled_from([None, 1, 2]),
        rate=st.sampled_from([None, None, RATE]),
        is_per_site=st.booleans(),
    )
    def begin(self, first, clients, at_once, rate, is_per_site):
        self.numbers, self.at_once, self.rate = itertools.count(), at_once, rate
        self.per = "{host}" if is_per_site and (at_once or rate) else None
        lines = b"".join(self.new_line(*each) + b"\n" for each in first)
        self.rig = Rig(lines, at_once=at_once, rate=rate, per=self.per, lost_after=2, backoff=0.1)
        self.rig.on_start, self.last_start, self.failed = self.check_start, {}, set()
        self.rig.start()
        for ability in clients:
            self.join(ability)

    def new_line(self, site, words):
        return with_words(b"https://site%d/%d" % (site, next(self.numbers)), words)

    def limit_of(self, key):
        return key.split(b"/")[2] if self.per else None

    def unfinished(self):
        """The keys and options, in the order of the file."""
        lines = [line for line in self.rig.lines(QUEUE) if not self.rig.successes[key_of(line)]]
        return {key_of(line): split_options(line)[2] for line in lines}

    def running(self):
        return [key for client in self.rig.clients for key in client.running.values()]

    def load_of(self, client):
        return sum(client.details[key].get("slots", 1) for key in client.running.values())

    def may_pass_barriers(self, key):
        lines = self.unfinished()
        above = list(itertools.takewhile(key.__ne__, lines))
        return not (above and (lines[key].barrier or any(lines[other].barrier for other in above)))

    def check_start(self, client, key):
        options, limit = self.unfinished()[key], self.limit_of(key)
        assert needs_of(options) <= set(client.has) and not options.hold
        assert client.details[key].get("slots", 1) == options.slots
        assert self.load_of(client) == len(client.running) or self.load_of(client) <= client.slots
        assert self.may_pass_barriers(key), "a barrier was passed"
        if self.at_once:
            assert Counter(map(self.limit_of, self.running()))[limit] <= self.at_once
        if self.rate:
            assert self.rig.now - self.last_start.get(limit, 0) >= 1 / self.rate - CATCH_UP - 1e-6
        self.last_start[limit] = self.rig.now

    def settle(self):
        self.rig.wait(0.3)

    @rule(ability=abilities)
    def join(self, ability):
        slots, ahead, has = ability
        if len(self.rig.clients) < 4:
            self.rig.client(slots + ahead, has, slots)

    @rule(choice=st.integers(0, 3))
    def kill_a_client(self, choice):
        if self.rig.clients:
            (client := self.rig.clients.pop(choice % len(self.rig.clients))).disconnect()
            self.rig.gone.add(client.id[:-2])
            self.rig.wait(1.3)

    @rule(
        choices=st.lists(st.integers(0, 9), min_size=1, max_size=5),
        outcome=st.sampled_from(["done"] * 6 + ["failed", "returned"]),
    )
    def finish(self, choices, outcome):
        for choice in choices:
            if runs := [(client, key) for client in self.rig.clients for key in client.running.values()]:
                client, key = runs[choice % len(runs)]
                client.finish(outcome, only=key)

    @rule(seconds=st.sampled_from([0.05, 0.6]))
    def wait(self, seconds):
        self.rig.wait(seconds)

    @rule(site=sites, words=words)
    def append(self, site, words):
        self.rig.append(self.new_line(site, words))
        self.settle()

    @rule(seed=st.integers(0, 9), in_place=st.booleans())
    def reorder(self, seed, in_place):
        lines = self.rig.lines(QUEUE)
        self.rig.save(*random.Random(seed).sample(lines, len(lines)), in_place=in_place)
        self.settle()

    @rule(choice=st.integers(0, 20), words=words | st.none())
    def change_or_delete(self, choice, words):
        if len(lines := self.rig.lines(QUEUE)) > 1:
            key = key_of(lines.pop(index := choice % len(lines)))
            self.rig.save(
                *lines[:index], *([] if words is None else [with_words(key, words)]), *lines[index:]
            )
            self.settle()

    @rule(is_killed=st.booleans())
    def restart(self, is_killed):
        if not is_killed:
            self.rig.stop()
        self.rig.restart()

    @rule(verb=st.sampled_from(["retry", "tidy", "status"]))
    def ask(self, verb):
        self.rig.ask(verb, all=True)
        self.rig.turn()

    @invariant()
    def no_client_idles_beside_a_line_that_it_could_run(self):
        self.rig.wait(1 / self.rate + 0.1 if self.rate else 0.2)
        running, ledger = self.running(), self.rig.engine.ledger
        waiting = {
            key: options
            for key, options in self.unfinished().items()
            if not (key in running or key in ledger.failed or key in ledger.tries or options.hold)
            and self.may_pass_barriers(key)
        }
        # It keeps its turn under a limit.
        has_wide_line = any(options.slots > 1 for options in waiting.values())
        for client, (key, options) in itertools.product(self.rig.clients, waiting.items()):
            is_idle = not (client.running or self.rig.engine.clients.is_benched(client.id))
            is_able = needs_of(options) <= set(client.has) and options.slots <= client.slots
            is_limited = (
                self.at_once and Counter(map(self.limit_of, running))[self.limit_of(key)] >= self.at_once
            ) or (
                self.rate and self.rig.now - self.last_start.get(self.limit_of(key), 0) < 1 / self.rate + 0.05
            )
            if is_idle and is_able and not (is_limited or (options.barrier and running)):
                assert has_wide_line and running and (self.at_once or self.rate), f"{key} starves"

    def teardown(self):
        if not self.rig:
            return
        self.rig.save(*(line.replace(b"hold", b"priority=1") for line in self.rig.lines(QUEUE)))
        self.rig.wait(1.5)
        self.rig.client(3, ("gpu", "big"))
        for _ in range(500):
            self.rig.ask("retry", all=True)
            self.rig.wait(0.3)
            for client in self.rig.clients:
                client.finish()
            if not self.unfinished():
                return
        raise AssertionError(f"never ran: {list(self.unfinished())}")


@pytest.mark.timeout(1800)
def test_no_limit_is_exceeded_no_barrier_is_passed_and_no_line_starves():
    run_state_machine_as_test(
        Machine, settings=settings(max_examples=3000 if LONG else 100, stateful_step_count=30)
    )


def rig_of(*lines, **settings):
    return Rig(b"".join(line + b"\n" for line in lines), **settings).start()


def reasons(rig):
    return [str(wait) for wait in rig.engine.waits().reasons()]


def test_small_lines_do_not_starve_a_wide_one_and_only_one_client_waits_for_it():
    rig = rig_of(
        b"a", b"b", b"c", b"d", b"wide #tq: slots=2", *(b"small %d" % number for number in range(20))
    )
    first, second = rig.client(2), rig.client(2)
    first.finish(only=b"a")
    second.finish(only=b"c")
    assert len(first.running) + len(second.running) == 3
    assert "it takes 2 slots of one client" in reasons(rig)[0]
    waiting = first if len(first.running) == 1 else second
    waiting.finish()
    assert list(waiting.running.values()) == [b"wide"]


def test_lines_flow_past_those_that_no_client_can_run_and_the_reason_is_said_once():
    rig = rig_of(b"train #tq: needs=GPU,big", b"huge #tq: slots=4", b"plain")
    client = rig.client(2, ("big",))
    rig.wait(5)
    assert list(client.running.values()) == [b"plain"]
    expected = [
        "1 line waits: no client has 4 slots (-j).",
        "1 line waits: no client has gpu (a client says so with --has).",
    ]
    assert sorted(reasons(rig)) == sorted(text for text in rig.messages if "waits" in text) == expected
    client.finish()
    rig.wait(1)
    assert not rig.engine.is_drained
    assert list(rig.client(1, ("gpu", "big")).running.values()) == [b"train"]


@pytest.mark.parametrize(
    ("above", "why"), [(b"bad", "has failed"), (b"bad #tq: hold", "is held"), (b"bad #tq: oops", "is held")]
)
def test_a_barrier_below_a_line_that_cannot_finish_ends_the_run_as_failed(above, why):
    rig = rig_of(above, b"merge #tq: barrier", b"after", b"later #tq: at=2099-01-01")
    rig.client(3).finish("failed")
    rig.wait(1)
    assert set(rig.started()) <= {b"bad"} and rig.engine.is_drained and rig.engine.shortfall() == 1
    assert f"2 lines wait: `bad`, above the barrier `merge`, {why}." in rig.messages


@pytest.mark.parametrize("typed", [b"#tq: barrier", b"b\t#tq: slots=2", b"b#tq: needs=gpu", b"b # tq: hold"])
def test_options_after_a_mistyped_marker_are_pointed_out(typed):
    rig = rig_of(b"a #tq: id=x", b"http://a/#tq:x", b"text #tq: hold #tq:", typed)
    assert [text.partition(", although")[0] for text in rig.messages] == [f"{QUEUE} line 4 has no options"]


@pytest.mark.parametrize("limit", [{"rate": "1/s"}, {"at_once": 2}, {"rate": "1/s", "per": "{//}"}], ids=str)
def test_a_limit_does_not_starve_the_lines_of_a_small_client(limit):
    rig = rig_of(
        *(b"line %d" % number for number in range(5)),
        b"train #tq: needs=gpu",
        *(b"%d" % n for n in range(30)),
        **limit,
    )
    clients = [rig.client(8), rig.client(1, ("gpu",))]
    for _ in range(8):
        rig.wait(1)
        for client in clients:
            client.finish()
    assert b"train" in rig.started()[:8]


def test_the_only_client_that_can_run_a_line_is_not_benched_for_failing_it():
    rig = rig_of(*(b"%d #tq: needs=gpu" % number for number in range(40)))
    able, _ = rig.client(1, ("gpu",)), rig.client()
    while able.running:
        able.finish("failed")
    assert len(rig.starts) == 40


def test_a_wide_line_keeps_its_slots_when_it_is_deleted_from_the_file():
    rig = rig_of(b"wide #tq: slots=2", b"next")
    client = rig.client(2)
    rig.save(b"next")
    rig.wait(1)
    assert list(client.running.values()) == [b"wide"]


def test_unique_skips_no_barrier():
    rig = rig_of(b"a", b"sync #tq: barrier", b"b", b"sync #tq: barrier", b"c", unique=True)
    rig.drain(rig.client(4))
    assert rig.started() == [b"a", b"sync", b"b", b"sync", b"c"]


def test_a_copy_with_other_needs_runs_if_the_first_has_finished():
    rig = rig_of(b"train #tq: slots=2")
    (client := rig.client(4)).finish()
    rig.append(b"train #tq: slots=4")
    rig.wait(1)
    assert client.details[b"train"]["slots"] == 4 and client.running


def test_cron_lines_neither_hold_up_a_barrier_nor_wait_for_one():
    tick = b' #tq: cron="* * * * *"'
    rig = rig_of(b"above" + tick, b"held" + tick + b" hold", b"merge #tq: barrier", b"below" + tick, b"after")
    client = rig.client(4)
    rig.wait(61)
    assert sorted(key.split()[0] for key in client.running.values()) == [b"above", b"below", b"merge"]


def test_a_barrier_starts_only_when_the_results_above_it_are_in_their_file():
    rig = rig_of(b"a", b"c", b"merge #tq: barrier", results=RESULTS)
    seen = []
    rig.on_start = lambda _, key: seen.append((key, len(rig.lines(RESULTS)), len(rig.lines(DONE))))
    rig.client(3).finish()
    assert seen[-1] == (b"merge", 2, 2)


def test_an_entry_counts_for_the_copy_above_a_barrier():
    rig = rig_of(b"a", b"merge #tq: barrier", b"a #tq: priority=9")
    client = rig.client()
    client.finish()
    rig.restart()
    rig.drain(client)
    assert rig.started() == [b"a", b"merge", b"a"]


def test_a_copy_with_other_needs_is_held_since_it_could_be_taken_for_the_first():
    rig = rig_of(b"clean #tq: needs=one", b"clean #tq: needs=two", b"clean #tq: needs=two id=x")
    client = rig.client(3, ("two",))
    rig.wait(2)
    assert list(client.running.values()) == [b"clean #tq: id=x"]
    assert any(text.startswith("Line 2 is held: another copy") for text in rig.messages)


@pytest.mark.parametrize(
    ("settings", "lines", "started"),
    [
        (
            {"per": "{host}"},
            ["http://A.org/1", "https://me@a.org.:443/2", "a.org/3", "http://a.org:81/4"],
            [0, 3],
        ),
        (
            {"per": "{host}"},
            ['{"url": "http:\\/\\/a/1"}', '{"url": "http://a/2"}', '{"host": "b", "u": "http://a"}'],
            [0, 2],
        ),
        ({"per": "{//}"}, ["/disk1/a", "/disk1/b", "/disk2/a"], [0, 2]),
        ({"per": "{2}", "colsep": ","}, ["a,x", "b,x", "c,y", "short"], [0, 2]),
        ({"per": "{host}", "header": True}, ["host,url", "x,http://a", "x,http://b", "y,http://a"], [1, 3]),
        ({"per": "{user}"}, ['{"user": 1}', '{"user": 1, "n": 2}', '{"user": 2}', "no JSON"], [0, 2]),
    ],
)
def test_what_lines_share_a_limit(settings, lines, started):
    rig = rig_of(*map(str.encode, lines), at_once=1, **settings)
    assert list(rig.client(9).running.values()) == [lines[index].encode() for index in started]
    held = rig.ask("list", states=["held"])
    assert held.lines() == [line.encode() for line in lines if line in ("short", "no JSON")]
    assert all("--per does not fit it" in note["problem"] for note in held.fields.get("notes", {}).values())


def test_a_slow_rate_holds_across_a_restart():
    rig = rig_of(b"a", b"b", rate="1/m")
    client = rig.client()
    client.finish()
    rig.restart()
    rig.wait(59)
    assert rig.started() == [b"a"] and any("The next line starts in 1m" in text for text in rig.messages)
    rig.wait(2)
    assert rig.started() == [b"a", b"b"]


def test_copies_run_at_once_only_under_overlap_and_otherwise_that_is_said_once():
    for overlap in (False, True):
        rig = rig_of(*[b"same"] * 4, overlap=overlap, retries=1, backoff=0.1)
        client = rig.client(3)
        assert len(client.running) == (3 if overlap else 1)
        for _ in range(12):
            client.finish("failed")
            rig.wait(0.2)
        assert len(rig.starts) == 8 and rig.engine.failure_count() == 4
        assert sum("--overlap" in text for text in rig.messages) == (not overlap)


def test_one_slot_fetches_copies_ahead_and_no_other_client_gets_one_meanwhile():
    rig = rig_of(b"a", b"a", b"b", b"b", b"b", b"c")
    serial, other = rig.client(4, slots=1), rig.client(2)
    assert [list(client.running.values()) for client in (serial, other)] == [[b"a", b"a", b"b", b"b"], [b"c"]]


def test_results_are_numbered_as_one_slot_would_have_run_the_lines():
    lines = [b"a", b"c", b"a", b"a", b"d", b"c", b"f"]
    rig = rig_of(*lines, results=RESULTS)
    client = rig.client(3)
    client.finish("failed", only=b"a")
    client.finish("returned", only=b"d")
    client.finish(only=b"c")
    rig.stop()
    rig.restart()
    rig.drain(client)
    assert [row["line"].encode() for row in rig.rows()] == lines
    assert [json.loads(row)["n"] for row in rig.lines(RESULTS)] != list(range(1, 8))


def test_a_final_failure_is_not_retried_and_stays_failed_until_retry():
    rig = rig_of(b"by code", b"by itself", b"usual", retries=1, backoff=0, no_retry_on="3,4")
    client = rig.client(3)
    client.finish("failed", only=b"by code", status="4")
    client.finish("failed", only=b"by itself", facts=Facts(is_final=True))
    for _ in range(2):
        client.finish("failed")
    rig.restart()
    assert Counter(rig.started()) == {b"by code": 1, b"by itself": 1, b"usual": 3}
    rig.ask("retry", all=True)
    rig.turn()
    assert len(client.running) == 3


def test_a_postponed_line_waits_and_uses_up_no_retry():
    rig = rig_of(b"busy")
    client = rig.client()
    for _ in range(3):
        client.finish("postponed", facts=Facts(retry_after=30))
        rig.restart()
        rig.wait(29)
        assert not client.running
        rig.wait(2)
    assert client.details[b"busy"].get("attempt", 1) == 1 and len(rig.starts) == 4


@pytest.mark.parametrize(("limit", "reached"), [(1, [20, 20, 20]), (5, [100, 200, 200])])
def test_a_rerun_gets_past_known_bad_lines_unless_each_is_a_step(limit, reached):
    rig = rig_of(*(b"%d" % number for number in range(1, 201)), halt_after=limit)
    client, furthest = rig.client(), []
    for _ in reached:
        while client.running:
            client.finish("done" if int(next(iter(client.running.values()))) % 20 else "failed")
        furthest.append(max(map(int, rig.started())))
        rig.stop()
        rig.restart()
    assert furthest == reached
