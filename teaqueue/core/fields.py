"""Classes of named, typed fields that cost almost nothing to define.

A NamedTuple or a dataclass compiles code when it is defined, and every command would pay for dozens of them.
"""

from typing import Any, ClassVar, Self, dataclass_transform


@dataclass_transform()
class Fields:
    """Written like a dataclass, and never changed. An annotated name is a field unless it starts with `_`."""

    _types: ClassVar[dict[str, Any]] = {}  # Of every field, in order.

    def __init_subclass__(cls) -> None:
        own = {name: kind for name, kind in cls.__annotations__.items() if not name.startswith("_")}
        cls._types = cls._inherited("_types") | own

    @classmethod
    def _inherited(cls, table: str) -> dict[str, Any]:
        """The dicts of this name in all base classes, merged."""
        return {key: value for base in cls.__bases__ for key, value in getattr(base, table).items()}

    def __init__(self, *values: Any, **named: Any) -> None:
        if values:
            named.update(zip(self._types, values, strict=False))
        if len(values) > len(self._types) or not named.keys() <= self._types.keys():
            raise TypeError(f"{type(self).__name__} has only the fields {', '.join(self._types)}")
        own = self.__dict__
        for name in self._types:
            own[name] = named[name] if name in named else getattr(self, name)

    def _asdict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._types}

    def _replace(self, **values: Any) -> Self:
        return type(self)(**self._asdict() | values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fields) and (type(other), other._asdict()) == (type(self), self._asdict())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"
