"""From a worker's words and a line to the arguments of one run."""

import pytest

from teaqueue.client.processes.command import BadLine, Command
from teaqueue.errors import Refused


def command(*words, split=False, literal=False):
    return Command(words, split, literal, looks_up=True)


@pytest.mark.parametrize(
    ("word", "line", "argument"),
    [
        ("{}", b"a b; $(c) \xff", b"a b; $(c) \xff"),
        ("{.}.mp4", b"talks/intro.webm", b"talks/intro.mp4"),
        ("{/}", b"talks/intro.webm", b"intro.webm"),
        ("{/.}", b"talks/intro.tar.gz", b"intro.tar"),
        ("{.}", b"v1.2/README", b"v1.2/README"),
        ("{}-{}", b"{/}", b"{/}-{/}"),
    ],
)
def test_a_placeholder_becomes_part_of_one_argument(word, line, argument):
    echo = command("echo", word)
    assert echo.for_line(line)[1] == [b"echo", argument] and not echo.uses_stdin


def test_literal_braces_stay_and_the_line_goes_to_stdin():
    echo = command("echo", "{}", literal=True)
    assert echo.as_shell(b"a b") == b"printf '%s\\n' 'a b' | echo '{}'" and echo.uses_stdin


def test_a_split_line_may_name_its_own_program():
    anything = command(split=True)
    program, arguments = anything.for_line(b"echo 'a | b' $HOME")
    assert program.endswith("/echo") and arguments == [b"echo", b"a | b", b"$HOME"]
    assert not anything.has_own_program


@pytest.mark.parametrize(
    ("line", "reason"), [(b"echo a | wc", "unquoted"), (b"echo 'a", "not closed"), (b"./absent", "not found")]
)
def test_a_line_that_cannot_be_split_or_found_is_bad(line, reason):
    with pytest.raises(BadLine, match=reason):
        command(split=True).for_line(line)


def test_a_placeholder_is_refused_inside_code_but_not_after_it():
    with pytest.raises(Refused, match="inside code for sh"):
        command("nice", "sh", "-c", "gzip {}")
    assert command("sh", "-c", 'gzip "$1"', "sh", "{}").for_line(b"a")[1][-1] == b"a"
