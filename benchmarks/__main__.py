import compileall
import functools
import itertools
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable

import click

import teaqueue
from benchmarks import (
    asking,
    delays,
    flags,
    growth,
    processes,
    python,
    races,
    resuming,
    waiting,
    watching,
    workers,
)
from benchmarks.harness import queue_of, run, scratch
from benchmarks.tables import PAGE, Plan, Rows, markdown, with_table
from teaqueue.cli.shared.process_setup import raise_descriptor_limit
from teaqueue.net.tls import context_for
from teaqueue.net.token import load_token

TABLES: dict[str, Callable[[Plan], Rows]] = {
    "processes": functools.partial(races.table, processes.RACES, chart="rates.png"),
    "flags": functools.partial(races.table, flags.RACES),
    "workers": functools.partial(races.table, workers.RACES),
    "python": functools.partial(races.table, python.RACES),
    "times": functools.partial(races.table, resuming.RACES + waiting.RACES),
    "delays": delays.table,
    "growth": growth.table,
    "asking": asking.table,
    "watching": watching.table,
}


def _set_up(home: str) -> None:
    raise_descriptor_limit()
    compileall.compile_dir(os.path.dirname(teaqueue.__file__), quiet=1)  # As pip does when it installs.
    os.environ |= {f"XDG_{kind}_HOME": home for kind in ("CONFIG", "CACHE", "STATE")}
    os.environ |= {"PARALLEL_HOME": home, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    for name in ("TEAQUEUE_QUEUE", "TEAQUEUE_HOST", "TEAQUEUE_TOKEN"):
        os.environ.pop(name, None)
    context_for(load_token(), is_server=True)  # The key is derived once for each user, not for each run.
    with scratch():  # So is the cache of bytecode.
        queue_of(0)
        run("cat", env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""}).finish()


def _make(name: str, plan: Plan) -> None:
    began, rest = time.monotonic(), markdown(TABLES[name](plan))
    if len(lines := list(itertools.islice(rest, 3))) < 3:
        return  # It has only its heading.
    print(*lines, sep="\n", flush=True)
    for text in rest:
        print(text, flush=True)
        lines.append(text)
    print(f"\n{name} took {time.monotonic() - began:.0f} s\n", file=sys.stderr)
    if plan.writes:
        PAGE.write_text(with_table(PAGE.read_text(), name, lines))


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--rounds", default=5, show_default=True, help="How often to repeat each race and delay.")
@click.option("--only", default="", help="Only the rows with this in their name.")
@click.option("--scale", default=1.0, help="Multiply the sizes in growth and asking.")
@click.option("--write", is_flag=True, help="Put the tables into docs/performance.md, and draw its chart.")
def main(tables: tuple[str, ...], rounds: int, only: str, scale: float, write: bool) -> None:
    """Print the named TABLES of docs/performance.md, or all."""
    if write and only:
        raise click.UsageError("--write replaces whole tables, so it does not go with --only.")
    failed = []
    with tempfile.TemporaryDirectory() as home:
        _set_up(home)
        for name in tables or TABLES:
            try:
                _make(name, Plan(rounds, only, scale, write))
            except Exception:  # The other tables are still worth having.
                traceback.print_exc()
                failed.append(name)
    if failed:
        raise click.ClickException(f"these tables were not made: {' '.join(failed)}")


if __name__ == "__main__":
    main()
