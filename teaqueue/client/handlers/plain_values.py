"""Which Python values have a form in JSON, and what that form is."""

import datetime
import enum
import math
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

Simpler = Callable[[Any], object]


class NotJson(TypeError):
    """Says which part of a value JSON cannot hold."""


def is_a(value: object, module: str, *names: str) -> bool:
    """Without importing the module: if nobody has, then the value is not one of its."""
    found = sys.modules.get(module)
    return isinstance(value, tuple(getattr(found, name) for name in names if hasattr(found, name)))


def simpler(value: Any) -> object:
    """One step nearer to JSON, for a value that is not JSON itself. An encoder's `default`."""
    if is_a(value, "numpy", "ndarray", "generic"):
        if value.dtype.kind == "M":
            return value.astype(str).tolist()
        if value.dtype.kind != "m" and type(listed := value.tolist()) is not type(value):
            return listed
    elif is_a(value, "pydantic.main", "BaseModel"):
        _refuse_non_finite(value.model_dump())  # In a field of any type, pydantic would make null of one.
        return value.model_dump(mode="json")
    elif hasattr(type(value), "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    elif isinstance(value, enum.Enum):
        return value.value
    elif isinstance(value, os.PathLike):
        return os.fsdecode(value)
    elif is_a(value, "uuid", "UUID") or is_a(value, "decimal", "Decimal"):
        return str(value)
    elif isinstance(value, Mapping):
        return dict(value)
    elif isinstance(value, tuple):
        return list(value)
    elif isinstance(value, float):
        return float(value)
    advice = ", but its to_dict() may do" if hasattr(type(value), "to_dict") else ""
    raise NotJson(f"JSON has nothing like a value of type {type(value).__name__}{advice}")


def _refuse_non_finite(value: object) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise NotJson(f"JSON has no number {float(value)}, for which None can stand")
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            _refuse_non_finite(each)


def plain(value: object, default: Simpler) -> object:
    """The value made of JSON's own types only. Raises NotJson where an encoder would change it silently."""
    if isinstance(value, float):
        _refuse_non_finite(value)
        return value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [plain(each, default) for each in value]
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise NotJson(f"the keys of a JSON object are strings, and {key!r:.40} is not")
        return {key: plain(each, default) for key, each in value.items()}
    return plain(default(value), default)
