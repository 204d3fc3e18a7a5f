"""What is known of past attempts, joined from the history, the kept output and the results file."""

from collections.abc import Callable, Sequence
from typing import Any

from teaqueue.core.text import decode
from teaqueue.engine.engine import Engine
from teaqueue.storage.outputs import DROPPED, NO_OUTPUT, Output

PlacedRow = tuple[int, list[bytes]]  # The offset of a row of history.tsv, and its seven fields.


class Attempts:
    """Call `engine.flush` first."""

    def __init__(self, engine: Engine, only_key: bytes | None = None) -> None:
        self._engine = engine
        self._search: Callable[[bytes, str], Output] = engine.outputs.finder(only_key)

    def facts_of(self, rows: Sequence[PlacedRow]) -> list[dict[str, Any]]:
        """For rows that are near each other. Pass each to `details` before it is shown."""
        return self._engine.history.facts_of([(offset, fields[0]) for offset, fields in rows])

    def details(self, fields: list[bytes], facts: dict[str, Any], with_output: bool) -> dict[str, Any]:
        shown = {
            name: value
            for name, value in facts.items()
            if value is not None and name not in ("output", "rows")
        }
        return shown | self._output(fields[6], decode(fields[0]), facts) if with_output else shown

    def _output(self, key: bytes, start: str, facts: dict[str, Any]) -> Output:
        if not facts:
            return self._search(key, start)
        output = self._engine.outputs.read(facts["output"], key, start) if "output" in facts else NO_OUTPUT
        return output | self.result(facts["rows"], key) if "rows" in facts else output

    def result(self, place: Sequence[int], key: bytes) -> Output:
        from teaqueue.core import result_rows

        results = self._engine.recorder.results
        found = results and results.value_at(place, key)
        if not found or found[0] == result_rows.LOST:
            return DROPPED | {"stdout": None}
        value, is_whole = found
        if not is_whole:
            return {"stdout": "", "stdout_cut": place[1]}
        return {"stdout": decode(result_rows.printed(value)), "value": decode(value)}
