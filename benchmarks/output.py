"""What it costs to put output in order, to tag it, and to keep it."""

import functools
import subprocess
from collections.abc import Callable
from pathlib import Path

from benchmarks import peers
from benchmarks.harness import Sample, check, count_lines, numbered, run, write

_PROCESSES = 10_000
_ANSWERS = 1_000_000


def _drain(count: int, *words: object) -> Sample:
    write("queue.txt", numbered(count))
    with open("output", "ab") as output:
        sample = run(*words, stdout=output).finish(count)
    check((count_lines("done.txt"), count_lines("queue.txt")) == (count, 0), "teaqueue")
    return sample


def _echo(*flags: str) -> Sample:
    sample = _drain(_PROCESSES, "-j2", *flags, *peers.ECHO.words, "{}")
    printed = Path("output").read_text().splitlines()
    expected = [f"{line}\t{line}" if "--tag" in flags else line for line in numbered(_PROCESSES)]
    check((printed if "-k" in flags else sorted(printed)) == expected, f"the output with {flags}")
    return sample


def _table() -> Sample:
    """The same arguments and output as `_echo`, from one of three columns."""
    write("queue.txt", ["size,path,kind", *(f"{len(text)},{text},video" for text in numbered(_PROCESSES))])
    with open("output", "ab") as output:
        sample = run("-j2", "--header", *peers.ECHO.words, "{path}", stdout=output).finish(_PROCESSES)
    check(count_lines("done.txt") == _PROCESSES, "--header")
    peers.ECHO.check_output(_PROCESSES)
    return sample


def _stream_with_results() -> Sample:
    sample = _drain(_ANSWERS, "--results", "kept.jsonl", "--stream", "sed", "-e", "s/$/\\tresult/")
    printed = subprocess.check_output(["teaqueue", "results", "kept.jsonl"])
    check(printed == b"result\n" * _ANSWERS, "the results")
    return sample


RACES: dict[str, dict[str, Callable[[], Sample]]] = {
    "`-k`, with `echo {}`": {"teaqueue": functools.partial(_echo, "-k"), "without `-k`": _echo},
    "`--tag`, with `echo {}`": {"teaqueue": functools.partial(_echo, "--tag"), "without `--tag`": _echo},
    "`--header`, with `echo {path}`": {"teaqueue": _table, "without `--header`": _echo},
    "`--stream` with a result for each line, and `--results`": {
        "teaqueue": _stream_with_results,
        "`--stream cat`": lambda: _drain(_ANSWERS, "--stream", "cat"),
    },
}
