"""What the fuzzers have found. The long inputs would take hours if time grew with the square of their size."""

import json
import os
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.api.json_items import read_values
from teaqueue.api.mapping.items import Items
from teaqueue.api.mapping.kept import Kept
from teaqueue.api.options import ProgramOptions, ServerOptions
from teaqueue.client.commands.command import Command, Style
from teaqueue.client.commands.whole_lines import SplitLines
from teaqueue.core.columns import PLAIN, Rules
from teaqueue.core.kinds import RATE
from teaqueue.core.line_values import BadLine
from teaqueue.core.lines import BOM, compose
from teaqueue.core.placeholders import find_placeholders
from teaqueue.core.sieve import Sieve
from teaqueue.errors import Refused
from teaqueue.net.finding import split_host
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.protocol.hello import ServerHello
from teaqueue.protocol.work import LeaseMessage, read_from_server
from teaqueue.storage.disk import Disk
from teaqueue.storage.id_index import IdIndex, Source
from teaqueue.storage.paths import Paths
from teaqueue.storage.result_reading import ResultReader
from tests.faults.fuzzing.served import queue_on
from tests.simulation.disk import FakeReader, File
from tests.simulation.rig import Rig
from tests.unit.test_feeding_policy import connected

MANY = 1_000_000


@given(st.text("ab \t\r'\"\\é#", max_size=12))
def test_split_has_the_words_of_shlex(text):
    try:
        expected = [word.encode() for word in ["w", *shlex.split(text)]]
    except ValueError:
        with pytest.raises(BadLine, match="not closed"):
            SplitLines("w", ["w"], PLAIN).for_lines([text.encode()], 0)
    else:
        assert SplitLines("w", ["w"], PLAIN).for_lines([text.encode()], 0)[1] == expected


def test_a_repeated_name_is_found_among_many():
    names = [f"k{number}" for number in range(MANY // 2)] + [f"k{MANY // 2 - 1}"]
    with pytest.raises(Refused, match=f"'{names[-1]}' twice"):
        list(read_values(("{" + ",".join(f'"{name}":1' for name in names) + "}").encode(), "f"))
    with pytest.raises(Refused, match=f"two columns named '{names[-1]}'"):
        Sieve("t", Rules(has_header=True, separator=",")).sift(",".join(names).encode() + b"\n", 0)


def test_byte_order_marks_alone_are_a_blank_line():
    with pytest.raises(Refused, match="blank"):
        compose(BOM * 2)


def test_braces_that_never_close_are_text():
    assert find_placeholders(["{=" * MANY], PLAIN, as_json=False) == [[]]


@pytest.mark.parametrize("wrappers", [["find", ".", "-exec"] * 100, ["nice"] * 2000])
def test_code_is_found_behind_any_number_of_wrappers(wrappers):
    Command([*wrappers, "echo", "{}"], Style(), looks_up=False)
    with pytest.raises(Refused, match="inside code for sh"):
        Command([*wrappers, "sh", "-c", "echo {}"], Style(), looks_up=False)


def test_shell_code_that_is_nested_too_deeply_is_refused():
    with pytest.raises(Refused, match="deeply nested"):
        Command(["echo " + "$(echo " * 2000 + "{}" + ")" * 2000], Style(shell=True), looks_up=False)


@pytest.mark.parametrize("typed", ["88801080/s", "10/ms", "1/s", "3/7h", "1/36500d"])
def test_a_rate_that_is_passed_on_stays_the_same(typed):
    assert RATE.read(RATE.write(RATE.read(typed))) == pytest.approx(RATE.read(typed), rel=1e-6)


@pytest.mark.parametrize(
    "read",
    [
        lambda: ServerOptions(rate=".0000001/w"),
        lambda: ProgramOptions(memfree="3550000001m"),
        lambda: split_host("box:" + "9" * 5000),
        lambda: split_host("[%1]"),
    ],
)
def test_a_value_out_of_all_range_is_refused(read):
    with pytest.raises(Refused, match="is not a"):
        read()


def test_exit_codes_may_have_any_space_around_them():
    assert ServerOptions(no_retry_on=" 2,198\x1e").no_retry_on == (2, 198)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("slots", {"count": -1}),
        ("slots", {"count": 10**9}),
        ("lease", {"lease": "l", "timeout": float("nan")}),
        ("lease", {"lease": "l", "details": {"0": {"timeout": -1}}}),
        ("lease", {"lease": "l", "details": {"0": {"slots": 0}}}),
        ("lease", {"lease": "l", "details": {"0": {"meta": {"k": 1}}}}),
    ],
)
def test_a_client_refuses_numbers_that_it_could_not_work_with(kind, fields):
    with pytest.raises(ProtocolError):
        read_from_server(Message(kind, fields))


def test_a_client_refuses_a_lease_that_it_has_already():
    policy, _ = connected(1)
    with pytest.raises(ProtocolError, match="twice"):
        policy.accept(LeaseMessage("x", [b"other"]), 0.0)


def test_a_client_refuses_a_server_that_would_lose_it_at_once():
    with pytest.raises(ProtocolError):
        ServerHello.read(ServerHello(2, "q", "/q", "h", "", "/d", lost_after=0.0).frame())


@pytest.mark.parametrize(
    ("place", "value"),
    [(0, "x"), (1, 10**30), (1, None), (2, float("nan")), (4, {"output": [1]}), (4, {"output": [1, -1, 5]})],
)
def test_the_history_does_without_facts_that_are_damaged(place, value):
    rig = Rig(b"a\n").start()
    rig.client().finish("failed", stderr=b"why")
    assert [each.stderr for each in queue_on(rig).history(output=True)] == ["why"]
    offset, _, text = rig.disk.content(path := rig.paths.in_state("facts.txt")).partition(b" ")
    command, (stretch,) = json.loads(text)
    stretch[place] = value
    rig.disk.user_saves(path, b"%s %s\n" % (offset, json.dumps([command, [stretch]]).encode()), in_place=True)
    assert [(each.stderr, each.cpu_seconds) for each in queue_on(rig).history(output=True)] == [("why", None)]


def test_an_id_is_found_however_it_is_quoted(tmp_path):
    (tmp_path / "queue.txt").write_bytes(row := b'a #tq: id=run"7"')
    os.makedirs((paths := Paths(tmp_path / "queue.txt")).state)
    found = IdIndex(Disk(), paths).find("run7", {"queue": Source(paths.queue)}, lambda: False)
    assert found == {"queue": [(0, row)]}


def test_map_passes_over_a_row_that_is_nested_too_deeply(tmp_path):
    (tmp_path / "rows").write_bytes(b"[" * 5000 + b'\n{"n":1,"line":"1","result":2}\n')
    kept = Kept(str(tmp_path / "rows"), Items([1]))
    kept.catch_up()
    assert kept.give(0, 1) == [2]
    kept.close()


def test_a_result_is_read_after_the_nuls_of_a_power_cut():
    reader = ResultReader(
        FakeReader(None, File(1, b"\0" * 22 + b'{"n":1,"line":"a","result":"b\\n"}\n')), "r"
    )
    assert [json.loads(row)["n"] for row in reader.rows()] == [1] and b"".join(reader.printed()) == b"b\n"
