"""From what a handler returns or raises to what is reported for its line."""

import functools
import json
import reprlib
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from teaqueue.client.handlers.plain_values import NotJson, is_a, simpler
from teaqueue.client.handlers.verdicts import Fail, Retry
from teaqueue.client.outcome import SUCCESS
from teaqueue.protocol.work import MAX_OUTPUT_BYTES, NO_FACTS, Facts

RAISED = "exception"
_COMMON_TYPES = frozenset({dict, list, str, bytes, int, float, bool, tuple})
_FACTS_OF = {"": NO_FACTS, "json": Facts(form="json"), "sketch": Facts(form="sketch")}
_as_json = json.JSONEncoder(default=simpler, ensure_ascii=False).encode


class Ending(NamedTuple):
    status: str
    output: bytes = b""
    trace: bytes = b""
    facts: Facts = NO_FACTS
    error: BaseException | None = None  # For the log. It does not leave its process.


# The two common successes need no object: a value as JSON, and None for nothing to keep.
Ended = bytes | None | Ending
Returned = Callable[[Any], Ended]


def returning(as_value: bool) -> Returned:
    """What to do with a handler's value. Raises TypeError for one whose work has not been done."""
    return _as_value() if as_value else _as_output


@functools.cache
def _as_value() -> Returned:
    from teaqueue.client.handlers.exact_json import dumps

    def as_value(value: object) -> Ended:
        try:
            return dumps(value)
        except NotJson as error:
            _refuse_awaitable(value)
            trace = f"Its value cannot be kept: {error}. Return something else.\n"
            return Ending("not JSON", trace=_encoded(trace), facts=Facts(is_final=True))

    return as_value


def _as_output(value: object) -> Ended:
    if value is None:
        return None
    if type(value) not in _COMMON_TYPES:
        _refuse_awaitable(value)
    if isinstance(value, bytes) or (isinstance(value, str) and value):  # No output at all stands for None.
        data, form = value if isinstance(value, bytes) else _encoded(value), ""
    else:
        try:
            data, form = _encoded(_as_json(value)), "json"
        except Exception:  # The work is done, whatever it returns.
            data, form = _encoded(reprlib.repr(value)), "sketch"
    if (cut := len(data) - MAX_OUTPUT_BYTES) > 0:
        return Ending(SUCCESS, data[cut:], facts=Facts(stdout_cut=cut, form=form))
    return Ending(SUCCESS, data, b"", _FACTS_OF[form])


def shown(value: bytes) -> Ending:
    """For a value that was printed. It is kept as the output too, as any handler's is."""
    ending = _as_output(json.loads(value))
    return ending if isinstance(ending, Ending) else Ending(SUCCESS)


def _refuse_awaitable(value: object) -> None:
    if hasattr(type(value), "__await__"):
        getattr(value, "close", lambda: None)()
        raise TypeError("the handler returned an awaitable. Define the handler itself with async def.")


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def returned_for_batch(values: Any, count: int, as_value: bool) -> list[Ended]:
    """An exception in the list is the ending of its line alone. Raises TypeError unless each line has one."""
    if values is None and not as_value:
        return [None] * count
    _refuse_awaitable(values)
    is_list = isinstance(values, Sequence) and not isinstance(values, str | bytes)
    if not (is_list or is_a(values, "numpy", "ndarray")) or len(values) != count:
        got = f"a list of {len(values)}" if is_list else f"a value of type {type(values).__name__}"
        raise TypeError(f"the handler got a batch of {count}, and returned {got}. Return a list as long.")
    returned = returning(as_value)
    return [raised(value, 0) if isinstance(value, Exception) else returned(value) for value in values]


def raised(error: BaseException, own_frames: int = 1) -> Ending:
    """The traceback is without the runner's own frames."""
    for _ in range(own_frames):
        error = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
    trace = _encoded("".join(traceback.format_exception(error)))
    verdict, cut = _verdict_in(error), max(0, len(trace) - MAX_OUTPUT_BYTES)
    after = verdict.after if isinstance(verdict, Retry) else None
    facts = Facts(stderr_cut=cut, is_final=isinstance(verdict, Fail), retry_after=after)
    return Ending(RAISED, trace=trace[cut:], facts=facts, error=error)


def _verdict_in(error: BaseException) -> BaseException:
    """A TaskGroup wraps what its tasks raise."""
    while isinstance(error, BaseExceptionGroup) and error.split((Fail, Retry))[1] is None:
        error = (error.subgroup(Fail) or error).exceptions[0]
    return error


def size_of(ended: bytes | Ending) -> int:
    return len(ended) if isinstance(ended, bytes) else len(ended.output) + len(ended.trace)


def portable(ended: Ended) -> Ended:
    return ended._replace(error=None) if isinstance(ended, Ending) and ended.error else ended
