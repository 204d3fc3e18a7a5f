"""A worker's words and a line: placeholders, the check for code, --split and --out."""

import os
import posixpath
import shlex

from teaqueue.cli.habits.shell_words import check_shell_words
from teaqueue.client.commands.command import Command, Style
from teaqueue.client.commands.out_template import OutTemplate
from teaqueue.client.commands.whole_lines import SplitLines
from teaqueue.core.columns import PLAIN, Layout, layout_of_values
from teaqueue.core.line_values import BadLine, Values
from teaqueue.core.placeholders import Placeholder, find_placeholders
from teaqueue.errors import Refused, say_nothing
from tests.faults.fuzzing.common import JSON_WORDS, refusing

LAYOUTS = [PLAIN, Layout(",", ("a", "B c"), 2), Layout(","), layout_of_values(2)]


def check(data):
    """The line, and below it a word on each row."""
    mode = data[0] if data else 0
    line, *rows = data[1:].replace(b"\0", b"").split(b"\n")
    words, layout, as_json = list(map(os.fsdecode, rows[:200])) or ["w"], LAYOUTS[mode % 4], bool(mode & 4)
    _check_parts(line)
    _check_split(line)
    with refusing(Refused):
        check_shell_words(words, say_nothing)
    with refusing(Refused, BadLine):
        _check_words(words, line, layout, as_json)
    with refusing(Refused, BadLine):
        template = OutTemplate(words[-1], layout, as_json)
        name = template.name_for(line)
        assert name.startswith(template.folder) and os.path.basename(name) not in ("", ".", "..")
        assert not template.folder or ".." not in name.removeprefix(template.folder).split("/")
        template.refuse_as_argument(words[:-1])


def _check_parts(line):
    parts = [Placeholder(None, suffix) for suffix in ("/", "//", ".", "/.")]
    (name,), (folder,), (stem,), (bare,) = Values(parts, PLAIN, False).of([line], 0).values()
    assert name == posixpath.basename(line) and line.startswith(stem) and bare == posixpath.basename(stem)
    if name and not line.startswith(b"//"):
        assert posixpath.normpath(posixpath.join(folder, name)) == posixpath.normpath(line)


def _check_split(line):
    recipe = SplitLines("w", ["w"], PLAIN)
    with refusing(BadLine):
        words = recipe.for_lines([line], 0)[1][1:]
        assert len(line) > 5000 or words == list(map(os.fsencode, shlex.split(os.fsdecode(line))))
    quoted = os.fsencode(shlex.join([os.fsdecode(line), ""]))
    assert recipe.for_lines([quoted], 0)[1] == [b"w", line, b""]


def _check_words(words, line, layout, as_json):
    recipe = Command(words, Style(json=as_json), looks_up=False).recipe(layout)
    arguments = recipe.for_lines([line], 0)[1]
    assert not any(b"\0" in argument for argument in arguments)
    recipe.as_shell([line])
    if not layout.appends:
        found = [[], *find_placeholders(words[1:], layout, as_json)]
        for word, own, argument in zip(map(os.fsencode, words), found, arguments, strict=True):
            assert own or argument == word
            assert not own or word != b"{}" or argument == line


SEEDS = [
    b"0in/a b.tar.gz\ncp\n{}\n{//}/x{%}\nout/{/.}.mp4",
    b'1x,"y,""z"\nsudo\n-u\nme\nssh\n-p\n2\n{a}\n>\no/{b c/}{-1}',
    b'4{"k": 1e-5, "p": "../a", "o": {"x": [1]}}\nfind\n.\n-exec\nsh\n-c\ncat "$1"\nsh\n{k}{o}\n;\no/{p}',
    b'3\'a b\' "c\\" d"\\ e\npython3\nx.py\n--in={2.}\n{}',
]
WORDS = [
    *JSON_WORDS,
    *b"{} {.} {/} {//} {%} {1} {-1} {out} {#} {= =} ${ ../ \n-c\n \n-exec\n \nfind \nenv \nxargs \nssh".split(
        b" "
    ),
]
STRETCH_BYTES = 100_000
