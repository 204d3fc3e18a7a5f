"""A keyword is read as its flag is, and all that an option needs follows from its declaration."""

from datetime import timedelta
from pathlib import Path

import pytest

from teaqueue import Line, Refused
from teaqueue.api.options import ProgramOptions
from teaqueue.core.options import LineOptions


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"halt_after": -1}, "halt_after must be a whole number, 1 or more, not -1"),
        ({"halt_after": 0}, "halt_after"),
        ({"halt_after": True}, "halt_after"),
        ({"retries": 1.5}, "retries"),
        ({"backoff": "soon"}, "not a duration"),
        ({"lost_after": 0}, "at least 0.5s"),
        ({"rate": 0}, "not a rate"),
        ({"rate": float("nan")}, "not a rate"),
        ({"port": 70_000}, "port must be"),
        ({"unique": "no"}, "unique must be true or false"),
        ({"done": 3}, "done must be a path"),
        ({"jobs": -1}, "jobs"),
        ({"jobs": "2..4"}, "jobs"),
        ({"unique": True, "forget": True}, "one or the other"),
    ],
    ids=str,
)
def test_a_bad_keyword_is_refused_at_the_call(queue, here, options, cause):
    here.fill("a")
    with pytest.raises(Refused, match=cause):
        queue.work(len, exit_when_done=True, **options)
    assert not (here / ".teaqueue").exists()


def test_text_is_read_as_the_flag_would_be_and_none_is_the_default(queue, here):
    here.fill(*"abcde")
    assert queue.work(int, halt_after="3", retries="1", backoff="0ms", jobs="1", timeout=None).failed == 3
    here.fill()
    with queue.start(len, backoff=None, lost_after=timedelta(minutes=1), rate="120/m", done=Path("log.txt")):
        settings = queue.status().settings
    assert (settings["backoff"], settings["lost_after"], settings["rate"]) == (1, 60, 2)
    assert settings["done"] == str(here / "log.txt")


def test_a_listed_line_has_every_option():
    assert Line._fields == ("line", "state", *LineOptions.declared(), "due", "problem")


def test_the_words_for_a_launched_client_read_as_the_same_options():
    options = ProgramOptions(jobs="1..4", min_rate="1/2h", group=True, slot_var="GPU", grace="250ms")
    pairs = (word.removeprefix("--").partition("=") for word in options.as_words())
    assert ProgramOptions(**{name.replace("-", "_"): text or True for name, _, text in pairs}) == options
    assert ProgramOptions(stream=False).as_words() == []
