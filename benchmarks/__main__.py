import compileall
import os
import sys
import tempfile

import click

import teaqueue
from benchmarks import python, scheduling, targets, verbs, watching, wide
from teaqueue.cli.shared.process_setup import raise_descriptor_limit
from teaqueue.net.tls import context_for
from teaqueue.net.token import load_token

SUITES = ("rates", "python", "delays", "clients", "wide", "results", "verbs", "watching")


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--rounds", default=5, show_default=True, help="How often to repeat each measurement.")
@click.option("--only", default="", help="Only the races and wide cases with this in their name.")
@click.option("--scale", default=1.0, help="Multiply the sizes of the wide cases.")
@click.option("--chart", type=click.Path(resolve_path=True), help="Draw the rates into this PNG file.")
def main(suites: tuple[str, ...], rounds: int, only: str, scale: float, chart: str | None) -> None:
    """Print tables of figures, for the named SUITES or for all."""
    raise_descriptor_limit()
    compileall.compile_dir(os.path.dirname(teaqueue.__file__), quiet=1)  # As pip does when it installs.
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {f"XDG_{kind}_HOME": home for kind in ("CONFIG", "CACHE", "STATE")}
        os.environ |= {
            "PARALLEL_HOME": home,
            "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        }
        for name in ("TEAQUEUE_QUEUE", "TEAQUEUE_HOST", "TEAQUEUE_TOKEN"):
            os.environ.pop(name, None)
        context_for(load_token(), is_server=True)  # The key is derived once for each user, not for each run.
        others = {
            "delays": targets.delays,
            "clients": targets.many_clients,
            "verbs": verbs.verbs,
            "watching": watching.watching,
        }
        for suite in suites or SUITES:
            if suite == "rates":
                rates = targets.rates(rounds, only)
                if chart and rates:
                    from benchmarks.chart import draw

                    draw(rates, chart)
            elif suite == "python":
                python.python(rounds, only)
            elif suite == "results":
                scheduling.results_memory(scale)
            elif suite == "wide":
                wide.wide(only, scale)
            else:
                others[suite](rounds)


main()
