"""The corners of teaqueue add. test_verbs.py has its plain use."""

import json

import pytest

ITEMS = ["plain", {"line": "opts", "Priority": 9, "meta": {"n": 1, "unset": None}}, {"to": "é"}, 7]


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps(ITEMS, indent=2).encode("utf-16"),
        "\r\n\r\n".join(map(json.dumps, ITEMS)).encode("utf-8-sig"),
    ],
    ids=["array", "lines"],
)
def test_add_from_json(here, saved):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    here.teaqueue("add", "--from-json", "-", input=saved, env=ascii_locale)
    assert here.objects("list", env=ascii_locale)[2]["line"] == '{"to": "é"}'
    assert here.lines() == ["plain", "opts #tq: priority=9 meta.n=1", '{"to": "é"}', "7"]


@pytest.mark.parametrize(
    "bad",
    [
        '{"line": "b", "priority": 11}',
        '{"line": "b", "priorty": 1}',
        '"two\\nlines"',
        '" "',
        "null",
        '{"line": "b", "at": "1/2/2027"}',
    ],
)
def test_a_bad_item_is_named_by_position_and_nothing_is_added(here, bad):
    here.fill()
    assert "item 2" in here.teaqueue("add", "--from-json", "-", input=f'["a", {bad}]'.encode(), code=2).err
    assert "item 2" in here.teaqueue("add", "a", " ", code=2).err
    assert here.lines() == []


def test_add_ends_a_last_line_that_has_no_newline(here):
    (here / "queue.txt").write_text("a")
    here.teaqueue("add", "b")
    assert here.lines() == ["a", "b"]


def test_add_and_redo_cause_one_more_run_even_under_unique(here):
    here.fill("a")
    here.teaqueue("run", "--unique", "true")
    here.teaqueue("add", "a")
    here.teaqueue("redo", "a")
    assert here.teaqueue("run", "--unique", "cat").out == "a\na\n"


def test_add_causes_a_run_of_its_own_while_a_deleted_copy_still_runs(here):
    here.fill("a", "b #tq: hold")
    here.hold("a")
    server, _ = here.server(), here.client()
    here.reaches("started", 1)
    here.fill("b #tq: hold")
    server.says("1 removed")
    here.teaqueue("add", "a")
    here.release("a")
    assert here.reaches("done.txt", 2) == ["a", "a"]


def test_twenty_adders_beside_a_working_server_and_tidy_lose_and_splice_nothing(anywhere):
    anywhere.fill()
    run = anywhere.start("teaqueue", "run", "--wait", "--stream", "cat").says("Serving")
    tidier = anywhere.start("sh", "-c", "until [ -e enough ]; do teaqueue tidy; done")
    loop = 'for round in 1 2 3; do seq -f "$0 $round %g of a line that is not short" 200 | teaqueue add || exit; done'
    for adder in [anywhere.start("sh", "-c", loop, number) for number in range(20)]:
        adder.ends(seconds=120)
    anywhere.teaqueue("wait")
    (anywhere / "enough").touch()
    assert "Removed" in tidier.ends().err
    run.interrupt()
    expected = [
        f"{a} {r} {n} of a line that is not short"
        for a in range(20)
        for r in (1, 2, 3)
        for n in range(1, 201)
    ]
    assert sorted(anywhere.lines("done.txt")) == sorted(expected)
