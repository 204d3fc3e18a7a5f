"""The three entry points."""

import sys


def _main(program: str) -> None:
    from teaqueue.cli.dispatch import dispatch

    dispatch(program)


def teaqueue() -> None:
    if (
        sys.argv[1:2] == ["run"] and "--dry-run" not in sys.argv
    ):  # A dry run writes nothing, not even a cache.
        from teaqueue.cli.code_cache import import_through_cache

        import_through_cache(
            "teaqueue.cli.dispatch", "teaqueue.cli.verbs.run", "teaqueue.client.commands.code_check"
        )
    _main("teaqueue")


def server() -> None:
    _main("teaqueue-server")


def client() -> None:
    _main("teaqueue-client")
