"""The line of each item. Equal items have one line, and so run once."""

import itertools
from collections.abc import Iterable, Mapping

from teaqueue.client.handlers import exact_json
from teaqueue.client.handlers.plain_values import NotJson, is_a, plain, simpler
from teaqueue.core.lines import MAX_LINE_BYTES
from teaqueue.errors import Refused

_BATCH = 4096


def _simpler_item(item: object) -> object:
    """Only what the function can use as it would the original. An array that came as a list would not be."""
    if isinstance(item, tuple | float | Mapping) or is_a(item, "numpy", "number", "bool_"):
        return simpler(item)
    ways = {"__fspath__": "str(path)", "model_dump": 'its model_dump(mode="json")', "tolist": "its tolist()"}
    ways |= {"__dataclass_fields__": "dataclasses.asdict of it", "isoformat": "its isoformat()"}
    way = next((way for sign, way in ways.items() if hasattr(type(item), sign)), "a dict, a list or a name")
    raise NotJson(
        f"items reach the function as JSON, and one of type {type(item).__name__} would not. Pass {way}"
    )


class Items:
    def __init__(self, items: Iterable[object]) -> None:
        if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
            raise Refused(f"map takes a list or another iterable of items, not {type(items).__name__}.")
        # Dicts are equal whatever the order of their keys, but the function gets the order of the first.
        self._by_sorted_form: dict[str, str] = {}
        remaining, lines = iter(items), list[str]()
        while batch := list(itertools.islice(remaining, _BATCH)):
            self._add(batch, lines)
        self.lines = tuple(lines)  # For each item. The garbage collector would walk a list again and again.
        # For each distinct line, in order.
        self.places = dict(zip(self.lines, itertools.count(), strict=False))
        self.has_equals = len(self.places) < len(self.lines)
        if self.has_equals:
            self.places = dict(zip(self.places, itertools.count(), strict=False))

    def _add(self, items: list[object], lines: list[str]) -> None:
        if (texts := exact_json.dumps_scalars(items)) and max(map(len, texts)) < MAX_LINE_BYTES // 4:
            lines += texts
            return
        dumps = exact_json.dumps
        for item in items:
            try:
                line = (data := dumps(item, _simpler_item)).decode()
                if type(item) not in (str, int):
                    plain(item, _simpler_item)  # orjson writes a UUID or an enum without asking.
                if len(data) > MAX_LINE_BYTES:
                    raise NotJson("it is over 16 MiB, so put the data in a file and pass its name")
                if "{" in line:
                    form = dumps(item, _simpler_item, sort_keys=True)
                    line = self._by_sorted_form.setdefault(line if form == data else form.decode(), line)
            except NotJson as error:
                raise Refused(f"item {len(lines)} cannot be queued: {error}.") from None
            lines.append(line)

    def line_like(self, text: str) -> str | None:
        """The line of the item that equals this JSON text, which an earlier call may have spelled otherwise."""
        if text in self.places:
            return text
        if self._by_sorted_form and "{" in text:
            try:
                return self._by_sorted_form.get(
                    exact_json.dumps(exact_json.loads(text.encode()), sort_keys=True).decode()
                )
            except (ValueError, NotJson, RecursionError):
                pass
        return None
