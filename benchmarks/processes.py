"""A process for each line, or for each batch, beside the tools that do the same."""

import functools
import statistics
from collections.abc import Callable

from benchmarks import checksums, peers
from benchmarks.harness import Sample, check, drained, line, numbered, printed, scratch, write
from benchmarks.races import Race

_SHELL_LINES = 3000
_PAIRS = [line(number // 2) for number in range(5000)]
_SHORT_LIST = 10
_SHORT_REPEATS = 7


def _ours(program: peers.Program, count: int = peers.PROCESSES) -> Sample:
    write("queue.txt", numbered(count))
    return drained(count, "-j2", *program.words, "{}")


def _checked(tool: Callable[[peers.Program], Sample], program: peers.Program) -> Sample:
    sample = tool(program)
    program.check_output(sample.lines)
    return sample


def _race(work: str, program: peers.Program, tools: dict[str, Callable[[peers.Program], Sample]]) -> Race:
    return Race(
        {work: functools.partial(_checked, _ours, program)},
        {name: functools.partial(_checked, tool, program) for name, tool in tools.items()},
    )


def _shell() -> Sample:
    write("queue.txt", numbered(_SHELL_LINES))
    return drained(_SHELL_LINES, "-j2", "--shell", "echo {} > /dev/null")


def _pairs(name: str, measure: Callable[[], Sample]) -> Sample:
    write(name, _PAIRS)
    sample = measure()
    check(printed() == _PAIRS, "the pairs")
    return sample


def _typical(tool: Callable[[peers.Program], Sample]) -> Sample:
    """A short list is mostly the time that a tool takes to load."""
    seconds = []
    for _ in range(_SHORT_REPEATS):
        with scratch():
            seconds.append(_checked(tool, peers.ECHO).seconds)
    return Sample(statistics.median(seconds))


def _short(*words: str) -> Callable[[], Sample]:
    return lambda: _typical(lambda program: peers.fed(_SHORT_LIST, *words, *program.words))


RACES = [
    _race("`true x {}`", peers.TRUE, {"xargs": peers.xargs}),
    _race(
        "`echo {}`",
        peers.ECHO,
        {
            "xargs": peers.xargs,
            "task-spooler": peers.task_spooler,
            "rush": peers.rush,
            "GNU parallel": peers.parallel,
        },
    ),
    Race({"`--shell 'echo {} > /dev/null'`": _shell}, {"xargs": lambda: peers.xargs_with_bash(_SHELL_LINES)}),
    checksums.RACE,
    Race(
        {
            "A sorted list of pairs, one slot": lambda: _pairs(
                "queue.txt", lambda: drained(len(_PAIRS), *peers.ECHO.words, "{}")
            )
        },
        {"xargs": lambda: _pairs("list", lambda: peers.fed_the_list("xargs", "-n1", *peers.ECHO.words))},
    ),
    Race(
        {"Ten lines, from start to exit": lambda: _typical(lambda program: _ours(program, _SHORT_LIST))},
        {"GNU parallel": _short("parallel", "--will-cite", "-j2"), "xargs": _short("xargs", "-P2", "-n1")},
    ),
]
