"""From a worker's words and some lines to the arguments of one run."""

import os
import shlex

import pytest

from teaqueue.client.commands.command import Command, Style
from teaqueue.client.commands.first_argument import uses_missing_argument
from teaqueue.client.handlers.calling import reader
from teaqueue.client.processes.batch_size import BatchSize
from teaqueue.core.columns import PLAIN, BadRow, Layout
from teaqueue.core.line_values import BadLine
from teaqueue.errors import Refused

SHEET = Layout(",", ("Sample", "read 1", "size (mb)"), 3)
SWEEP = Layout("\t", width=2, appends=True)


def recipe(command, layout=PLAIN, **style):
    return Command(shlex.split(command), Style(**style), looks_up=False).recipe(layout)


def arguments(command, *lines, layout=PLAIN, **style):
    words = recipe(command, layout, **style).for_lines(list(map(os.fsencode, lines)), 2)[1]
    return list(map(os.fsdecode, words[1:]))


@pytest.mark.parametrize(
    ("word", "line", "argument"),
    [
        ("{}", "a b; $(c) \udcff", "a b; $(c) \udcff"),
        ("{.}.mp4", "talks/intro.webm", "talks/intro.mp4"),
        ("{/}", "talks/intro.webm", "intro.webm"),
        ("{/.}", "talks/intro.tar.gz", "intro.tar"),
        ("{.}", "v1.2/README", "v1.2/README"),
        ("{}-{}", "{/}", "{/}-{/}"),
        ("out/{//}/{/}", "a/b/c", "out/a/b/c"),
        ("{//}", "plain", "."),
        ("{//}", "/top", "/"),
        ("{//}", "a//b/", "a"),
        ("%s{%}:{}", "%d", "%s3:%d"),
        ("a{2}{}${1}{x}{a,b}{1..3}", "!", "a{2}!${1}{x}{a,b}{1..3}"),
    ],
)
def test_a_placeholder_becomes_part_of_one_argument(word, line, argument):
    assert arguments(f"echo '{word}'", line) == [argument] and not recipe(f"echo '{word}'").uses_stdin


def test_literal_braces_stay_and_the_line_goes_to_stdin():
    assert recipe("echo {} {#}", literal=True).as_shell([b"a b"]) == b"printf '%s\\n' 'a b' | echo '{}' '{#}'"


def test_the_slot_alone_leaves_the_line_on_stdin():
    assert recipe("job --gpu {%}").as_shell([b"a", b"b"]) == b"printf '%s\\n' a b | job --gpu 1"


@pytest.mark.parametrize(
    "form",
    ["{#}", "{0#}", "{= s/a/b/ =}", "'{=1 $_++ =}'", "{..}", "{/..}", "{+.}", "{%.gz}", "{/a/b}", "{:-x}"],
)
def test_other_forms_of_gnu_parallel_are_refused(form):
    with pytest.raises(Refused, match="GNU parallel"):
        recipe(f"echo {{}} {form}")


@pytest.mark.parametrize("command", ["touch {1}.bam", "cp {} {1/.}", "job {%} {2}"])
def test_a_column_is_refused_where_there_is_none(command):
    with pytest.raises(Refused, match="--colsep"):
        recipe(command)


def test_columns_go_by_number_or_by_name_in_any_case_and_take_suffixes():
    row = '"s,1",in/a.fq,'
    assert arguments("x {sample} '{READ 1/.}' {2//} '{size (mb)}' {-2} {}", row, layout=SHEET) == [
        *("s,1", "a", "in", "", "in/a.fq", row)
    ]


@pytest.mark.parametrize(
    ("word", "reason"), [("{smaple}", "It has: Sample, read 1"), ("{4}", "3 columns"), ("{0}", "from {1}")]
)
def test_a_column_that_the_table_lacks_is_refused(word, reason):
    with pytest.raises(Refused) as refusal:
        recipe(f"echo {word}", SHEET)
    assert reason in str(refusal.value)


@pytest.mark.parametrize(
    ("command", "layout"), [("x {1}", SHEET), ("x {}", SHEET), ("x", SHEET), ("x {3}", Layout(","))]
)
def test_a_row_with_too_few_fields_is_bad(command, layout):
    with pytest.raises(BadLine, match="it has 2 fields"):
        arguments(command, "a,b", layout=layout)


def test_values_are_appended_unless_a_placeholder_says_where():
    assert arguments("x -v", "a b\tc", "d\te", layout=SWEEP) == ["-v", "a b", "c", "d", "e"]
    assert arguments("x {2} -v", "a\tc", layout=SWEEP) == ["c", "-v"]
    assert arguments("x {.} '<{}>'", "a.1\tc.2", layout=SWEEP) == ["a", "c", "<a.1 c.2>"]
    with pytest.raises(Refused, match="inside code"):
        recipe("ssh", SWEEP)


def test_json_keys_keep_numbers_as_they_are_written():
    line = '{"file": "a/\\u00e9.png", "rate": 1e-5, "tags": [1, "x"], "on": true}'
    assert arguments("x {file/.} {rate} {tags} {on}", line, json=True) == ["é", "1e-5", '[1, "x"]', "true"]


@pytest.mark.parametrize("line", ["{", "[1]", '{"other": 1}', '{"key": "\\u0000"}', '{"key": "\\ud800"}'])
def test_a_line_without_a_usable_key_is_bad(line):
    with pytest.raises(BadLine):
        arguments("x {key}", line, json=True)


def test_a_batch_repeats_each_argument_that_has_a_part_of_the_line():
    assert arguments("x -g{%} {} to {.}.o", "a.c", "b.c") == ["-g3", "a.c", "b.c", "to", "a.o", "b.o"]


def test_a_handler_gets_a_row_as_a_dict():
    assert reader(False, Layout(",", ("a", "", "a"), 3))(b'1,"2,",3') == {"a": "1", 2: "2,", 3: "3"}
    assert reader(False, Layout(","))(b"x,y") == {1: "x", 2: "y"}
    with pytest.raises(BadRow):
        reader(False, SHEET)(b"x")


def test_a_split_line_may_name_its_own_program():
    anything = recipe("", split=True)
    program, words = anything.for_lines([b"echo 'a | b' $HOME"], 0)
    assert program.endswith("/echo") and words == [b"echo", b"a | b", b"$HOME"]
    assert not anything.has_own_program


@pytest.mark.parametrize(
    ("line", "reason"), [("echo a | wc", "unquoted"), ("echo 'a", "not closed"), ("./absent", "not found")]
)
def test_a_line_that_cannot_be_split_or_found_is_bad(line, reason):
    with pytest.raises(BadLine, match=reason):
        arguments("", line, split=True)


@pytest.mark.parametrize(
    "command",
    [
        "nice -n 5 sh -c 'gzip {}'",
        "sudo -u bob timeout -s KILL 5m env A=b bash -c 'gzip {}'",
        "flock /tmp/lock sh -c {}",
        "docker run --rm -v a:b image sh -c 'gzip {}'",
        "uv run python -c {}",
        "find . -exec sh -c 'ls {}' ;",
        "ssh -p 22 box gzip {}",
        "ssh {} cat {}",
        "ssh -o ProxyCommand={} box",
        "ssh -o {} box",
    ],
)
def test_a_placeholder_is_refused_inside_code(command):
    with pytest.raises(Refused, match="inside code"):
        recipe(command)


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'gzip \"$1\"' sh {}",
        "python train.py --mode eval {}",
        "nice python train.py --mode eval {}",
        "timeout 5 grep -l ssh {}",
        "rsync -e ssh {} box:",
        "ssh -p 22 {} uptime",
        "sh -c 'echo {%}' {}",
    ],
)
def test_only_programs_are_taken_for_programs(command):
    assert "a" in arguments(command, "a")


def test_a_host_for_ssh_cannot_be_an_option():
    with pytest.raises(BadLine, match="starts with -"):
        arguments("timeout 9 ssh {} uptime", "-oProxyCommand=x")
    assert arguments("ssh me@{} uptime", "-x") == ["me@-x", "uptime"]


@pytest.mark.parametrize(
    ("script", "uses_it"),
    [
        ('#!/bin/sh\ngzip "$1"', True),
        ("#!/bin/bash\n# it's so\nname=${1%.gz}", True),
        ('#!/bin/sh\nmain() {\n  echo\n}\nmain "$@"', True),
        ("#!/usr/bin/env python3\nimport sys\nprint(sys.argv[1])", True),
        ("#!/bin/sh\nps | awk '{ print $1 }' # $1", False),
        ('#!/bin/sh\nsay() {\n  echo "$1"\n}\nnote() { echo $1; }\nsay hi', False),
        ('#!/bin/sh\nsleep "${1:-5}"; echo "\\$1"', False),
        ('#!/bin/sh\n[ -e skip ] && exit\nread -r line\ntool "$@"', False),
    ],
)
def test_a_script_that_wants_an_argument_is_recognised(tmp_path, script, uses_it):
    (path := tmp_path / "job").write_text(script)
    assert uses_missing_argument([str(path)], False) == uses_it
    assert uses_missing_argument(["python3" if "python" in script else "bash", str(path)], False) == uses_it
    assert not uses_missing_argument([str(path), "given"], False)


@pytest.mark.parametrize(
    ("start", "each", "width", "timeout", "lines"),
    [
        (0.001, 1e-6, 128, None, range(1000, 1025)),  # The size of the arguments.
        (0.001, 0.01, 10, None, range(40, 52)),  # Half a second.
        (5.0, 0.01, 10, None, range(4000, 5002)),  # Ten times the start.
        (5.0, 0.01, 10, 20, range(400, 502)),  # Half the timeout.
    ],
)
def test_batches_grow_until_they_meet_a_limit(start, each, width, timeout, lines):
    size = BatchSize()
    for _ in range(30):
        size.observe(size.lines, start + each * size.lines, width * size.lines, timeout)
    assert size.lines in lines
