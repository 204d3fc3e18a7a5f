"""--call: a Python function as the worker."""

import contextlib
import itertools
import os
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence

from teaqueue.api.options import ProgramOptions
from teaqueue.api.runners import is_async, runner_for
from teaqueue.cli.shared import exit_codes
from teaqueue.cli.shared.output import write_text
from teaqueue.client.buffer import JobBuffer
from teaqueue.client.handlers.calling import Calling, Handler, reader
from teaqueue.client.output.outlet import Outlet
from teaqueue.client.runner import JoinedQueue
from teaqueue.core import result_rows
from teaqueue.core.columns import Layout
from teaqueue.core.lines import text_of
from teaqueue.errors import Refused


def _load(name: str) -> Handler:
    module, colon, function = name.partition(":")
    folder, module = os.path.split(module.removesuffix(".py")) if module.endswith(".py") else ("", module)
    if not (colon and all(word.isidentifier() for word in f"{module}.{function}".split("."))):
        raise Refused(
            f"--call takes MODULE:FUNCTION, like jobs:resize for a function in jobs.py, not {name!r}."
        )
    sys.path.insert(0, os.path.abspath(folder))
    try:
        handler: Handler = pkgutil.resolve_name(f"{module}:{function}")
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise Refused(
                f"there is no module {module} in {sys.path[0]}, in PYTHONPATH or installed for {sys.executable}."
            ) from None
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" ({own[0].filename}, line {own[0].lineno})" if own else ""
        raise Refused(f"cannot load {name}: {type(error).__name__}: {error}{place}") from None
    return handler


class CallRunner:
    """Its handler finds its queue in the environment, as any worker does."""

    def __init__(self, name: str, options: ProgramOptions) -> None:
        """A plain function runs in processes, so that slots have a core each and a timeout can end it."""
        handler, batch = _load(name), None if options.max_args == 1 else options.max_args
        calling = Calling(handler, batch=batch, as_json=options.json, show=self._print)
        self._runner = runner_for(calling, not is_async(handler), options.slot_values())

    def _print(self, value: bytes) -> None:
        self._stdout.write(result_rows.printed(value))

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._stdout = Outlet(1, buffer)
        for name in ("TEAQUEUE_QUEUE", "TEAQUEUE_HOST"):
            os.environ.pop(name, None)
        os.environ.update([queue.variable()])
        return self._runner.threads(buffer, queue)

    def more_threads(self, numbers: range) -> Sequence[Callable[[], None]]:
        return self._runner.more_threads(numbers)

    def interrupt(self) -> None:
        self._runner.interrupt()

    def close(self) -> None:
        self._runner.close()


def print_calls(name: str, options: ProgramOptions, layout: Layout, batches: Iterator[list[bytes]]) -> int:
    read = reader(options.json, layout)

    def shown(line: bytes) -> str:
        with contextlib.suppress(ValueError):
            return repr(read(text_of(line)))
        return f"<unreadable: {os.fsdecode(text_of(line))}>"

    arguments = (shown(line) for batch in batches for line in batch)
    while group := list(itertools.islice(arguments, options.max_args)):
        argument = group[0] if options.max_args == 1 else f"[{', '.join(group)}]"
        if not write_text([f"{name}({argument})"]):
            break
    return exit_codes.FINE
