"""The manual's examples that need one host work as typed, in bash and in zsh."""

import gzip
import json
import re
import sys
from fnmatch import fnmatchcase

import pytest

from teaqueue.engine import settings
from tests.commands.test_examples import make_videos
from tests.manual.pages import BLOCKS, SECTIONS, blocks, spans
from tests.support.folder import needs
from tests.support.web import site


def outcome(*printed, queue=(), files=()):
    """What an example prints, and the text of the files that it makes, if it starts with these lines."""
    return printed, queue, dict(files)


SORTED = {"a.sorted.gz": "milk\ntea\n", "b.sorted.gz": "sugar\n"}
OUTCOMES = {
    "input": outcome(
        "with --rate 0.01 --seed 3\n", files={"a.log.gz": "tea\nmilk\n", "s1.fq": "tea\nmilk\n"}
    ),
    "managing": outcome('"b.webm"', files={"queue.txt": "b.webm\nintro.webm #tq: id=intro priority=9 at=*"}),
    "recipes#only-what-is-new-every-night": outcome(files={"b.log.gz": "sugar\n"}),
    "recipes#a-pipeline-for-each-file": outcome(files=SORTED),
    "recipes#checksums-of-many-small-files": outcome(files={"sums": "*  ./?.log\n*  ./?.log\n"}),
    "recipes#downloads-politely": outcome(files={"downloads/*page": "/page"}),
    "recipes#one-experiment-on-each-gpu": outcome("trained with --rate 0.01\ntrained with --rate 0.001\n"),
    "recipes#a-file-of-shell-commands": outcome(files={"stamp": "*:*"}),
    "recipes#a-list-that-is-kept-in-git": outcome("/page\n", files={"urls.txt": "*/page\n"}),
    "recipes#stages": outcome(files=SORTED | {"sorted.txt": ""}),
    "results": outcome("2 a.log\n1 b.log\n"),
    "scheduling": outcome("small\nlarge on 4,6\nmerging\n"),
    "scheduling#limits": outcome(files={"downloads/*page": "/page"}),
    "sharing#gpus": outcome("trained with --rate 0.001\n", "train large.yaml on 0,1\n"),
    "sharing#memory": outcome("assemble a\n", queue=["a"]),
    "sharing#load": outcome("render a\n", queue=["a"]),
    "many-machines#nohup": outcome(queue=["a"], files={"run.log": "*transcode a\n*"}),
}


def text_of(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()


@needs("curl", "gzip")
@pytest.mark.parametrize("place", OUTCOMES)
def test_shell_examples(desk, shell, place):
    printed, queue, files = OUTCOMES[place]
    if queue:
        desk.fill(*queue)
    # The tests must pass on a machine that is small and busy.
    code = "".join(blocks(place)).replace("--memfree 4G", "--memfree 40M").replace("--load 8", "--load 800")
    if place == "input":  # Its first command takes a.log away.
        desk.fill("tea", "milk", name="reads")
        desk.fill("sample,reads", "s1,reads", name="samples.csv")
    with site(lambda path, _: (200, path)) as (url, _):
        desk.fill(url + "/page", name="urls.txt")
        out = desk.start(*shell, code + "wait").ends().out
    assert all(text in out for text in printed), out
    for pattern, text in files.items():
        (path,) = desk.path.glob(pattern)
        assert fnmatchcase(text_of(path), text)


def commands_in_the_text():
    """Those that are whole, and not just the name of a command."""
    return sorted(
        {
            span
            for place, text in SECTIONS.items()
            if not place.startswith(("habits", "performance", "CHANGELOG"))
            for span in spans(text)
            if "teaqueue run " in span and "…" not in span
        }
    )


# The line that each one is given, and what it then prints.
IN_THE_TEXT = {
    "find . -name '*.log' | teaqueue run gzip {}": (None, ""),
    "teaqueue run --call jobs:resize": ("a", "resized a\n"),
    "teaqueue run --out '{}.gz' gzip -c {}": ("a.log", ""),
    "teaqueue run --shell": ("echo $((6 * 7))", "42\n"),
    "teaqueue run --shell 'zcat {} > {.}'": ("c.gz", ""),
    "teaqueue run --split python -u": ("train.py 'a  b'", "trained with a  b\n"),
    "teaqueue run --stream ./job.py": ("tea", "3\n"),
    "teaqueue run -n0 sha256sum {}": ("a.log", "*  a.log\n"),
    "teaqueue run ./job.sh": ("a", "job a\n"),
    "teaqueue run ffmpeg -y -i {} {.}.mp4": ("a.webm", ""),
}


@needs("ffmpeg", "gzip")
@pytest.mark.parametrize("command", commands_in_the_text())
def test_commands_in_the_text(desk, shell, command):
    line, printed = IN_THE_TEXT[command]
    desk.script("job.py", f"#!{sys.executable}\n" + blocks("workers#streams", "python")[0])
    (desk / "c.gz").write_bytes(gzip.compress(b"c"))
    if "ffmpeg" in command:
        make_videos(desk, [line])
    if line:
        desk.fill(line)
    run = desk.start(*shell, command).ends()
    assert fnmatchcase(run.out, printed) and re.search(r"[12] done, 0 failed", run.err)


def test_completion_is_set_up(desk, shell):
    (code,) = blocks("managing#shell-completion")
    if shell[0] == "zsh":
        code = f"autoload compinit; compinit -Du; {code.replace('bash', 'zsh')} echo $_comps[teaqueue]"
    else:
        code += "complete -p teaqueue"
    assert "_teaqueue_completion" in desk.start(shell[0], "-c", code).ends().out


PROGRAMS = [b for b in BLOCKS if b.language == "python" and b.place.startswith(("README", "python"))]


@pytest.mark.parametrize("block", PROGRAMS, ids=lambda block: block.place)
def test_python_examples(here, block):
    here.python(block.code).ends()
    assert "teaqueue.testing" in block.code or list(here.path.glob(".teaqueue/*/journal"))


def test_the_example_of_a_new_flag():
    (code,) = blocks("CONTRIBUTING#adding-a-flag-or-a-line-option", "python")
    exec(code, names := vars(settings).copy())
    assert names["Settings"](warm_up="5s").warm_up == 5


def test_the_lines_with_options(here):
    (here / "queue.txt").write_text(*blocks("line-options", "text"))
    talk, report = here.objects("list")
    assert (talk["priority"], talk["timeout"]) == (9, 7200)
    assert (report["cron"], report["meta"]) == ("0 9 * * *", {"team": "data"})


def test_the_items_for_from_json(here):
    here.teaqueue("add", "--from-json", "-", input=blocks("managing#adding", "json")[0].encode())
    assert here.listed() == ["b.webm", "a.webm", '{"to": "ada@example.com"}']


def test_the_row_of_results(desk):
    desk.fill(*range(12), name="a.log")
    desk.shell(*blocks("results"))
    assert json.loads(*blocks("results#rows", "json")) in desk.objects("results")
