import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.core.lines import (
    BOM,
    compose,
    describe,
    is_plain,
    key_of,
    option_suffix,
    split_lines,
    split_options,
)
from teaqueue.core.text import printable
from teaqueue.core.values import parse_duration, parse_rate, parse_time
from teaqueue.errors import Refused

pieces = st.sampled_from(
    [b"a", b" ", b"\t", b"\r", b"\n", b" #tq:", b" id=", b"'", b"\xe9", BOM, b"\\", b"\f"]
)
files = st.lists(pieces, max_size=12).map(b"".join)
texts = files.map(lambda data: data.replace(b"\n", b"").replace(BOM, b"")).filter(bytes.strip)
words = st.text(st.sampled_from("ab =:'\"\\\té#"), min_size=1).filter(lambda text: " #tq:" not in text)


@given(texts, st.none() | words, st.dictionaries(st.sampled_from(["k", "Team"]), words))
def test_text_stays_text_and_options_read_back(text, line_id, meta):
    line = compose(text, option_suffix({"id": line_id, "meta": meta}))
    (read,) = split_lines(line + b"\r\n")
    assert split_options(read)[:2] == (text, line_id) and describe(read).get("meta", {}) == meta
    assert split_lines(key_of(read) + b"\n") == [key_of(key_of(read))] == [key_of(line)]


@given(files.filter(bool))
def test_the_quick_check_passes_only_plain_lines(data):
    if is_plain(data):
        assert all(line and line == line.strip() and b" #tq:" not in line for line in split_lines(data))


@given(st.binary())
def test_nothing_that_is_shown_can_drive_a_terminal(data):
    assert all(ord(letter) >= 32 and not 127 <= ord(letter) < 160 for letter in printable(data))
    printable(data).encode()


@pytest.mark.parametrize(
    "words",
    [
        "priority=0",
        "priority=high",
        "retries=-1",
        "timeout",
        "hold=no",
        "at=03/04/2027",
        "cron=soon",
        "cron=@yearly at=9999-06-01",
        "cron='0 0 30 2 *'",
        "id='open",
        "x=1",
        "id=a id=b",
        "at=2027-03-01 09:00",
    ],
)
def test_a_malformed_option_is_a_problem(words):
    assert split_options(b"a #tq: " + words.encode())[2].problem


def test_a_typo_in_an_option_does_not_change_which_line_it_is():
    assert key_of(b"a #tq: bogus ID=x") == key_of(b"a #tq: id='x' hold") == b"a #tq: id=x"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("90s", 90), ("1.5H", 5400), ("1h30m", 5400), ("2 days", 172800), ("250ms", 0.25)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "1h30", "1,5h", "soon", "1e9", "nan", "1y", "٣"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(Refused):
        parse_duration(text)


def test_rates():
    assert [parse_rate(text) for text in ("10/s", "120/min", "150/5m", "1/2")] == [10, 2, 0.5, 0.5]
    for text in ("10", "0/s", "1/0s", "/s"):
        with pytest.raises(Refused):
            parse_rate(text)


def test_times_are_local_without_an_offset(time_zone):
    time_zone("Asia/Tokyo")
    utc = parse_time("2027-03-01T00:00Z")
    assert parse_time("2027-03-01 9:00") == parse_time("2027-03-01t01:00+01:00") == utc
    assert parse_time("2027-03-01") == utc - 9 * 3600
