"""What a flag costs, beside the same run without it."""

from benchmarks import peers
from benchmarks.harness import Sample, check, drained, printed, urls, write
from benchmarks.races import Race

_URLS = list(urls(4000, sites=100))


def _echo(*flags: str) -> Sample:
    """The worker has the same argument, whatever the flags."""
    is_table = "--header" in flags
    write("queue.txt", ["size,url,kind", *(f"{len(url)},{url},page" for url in _URLS)] if is_table else _URLS)
    sample = drained(len(_URLS), "-j2", *flags, *peers.ECHO.words, "{url}" if is_table else "{}")
    expected = [f"{url}\t{url}" for url in _URLS] if "--tag" in flags else _URLS
    check(
        printed() == expected if "-k" in flags else sorted(printed()) == sorted(expected),
        f"the output with {flags}",
    )
    return sample


RACES = [
    Race(
        {
            "`-k`": lambda: _echo("-k"),
            "`--tag`": lambda: _echo("--tag"),
            "`--header`": lambda: _echo("--header"),
            "`--per '{host}' --at-once 2`": lambda: _echo("--per", "{host}", "--at-once", "2"),
        },
        {"No flag": _echo},
    )
]
