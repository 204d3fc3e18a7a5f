"""Options that are declared once. Flags, Python keywords, launchers' words and the manual all read this.

    class Brewing(Declared):
        steep: Option[Duration, float] = Option(DURATION, 180.0, "How long the leaves stay in.")

makes `Brewing(steep="4m").steep` the float 240.0, and `--steep DUR` a flag wherever Brewing's flags are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeVar,
    dataclass_transform,
)

from teaqueue.core.fields import Fields
from teaqueue.core.kinds import SWITCH, Kind, MustBe
from teaqueue.errors import Refused

Given = TypeVar("Given")
Value = TypeVar("Value")


class Option(Generic[Given, Value]):
    """`Given` is what a Python caller may pass, and `Value` what the code gets. None stands for the default."""

    def __init__(
        self,
        kind: Kind[Value],
        default: Value,
        help: str,
        *,
        short: str = "",
        is_remembered: bool = False,
        is_kept: bool = False,
        is_internal: bool = False,
    ) -> None:
        self.kind = kind
        self.default = default
        self.help = help
        self.short = short  # Such as `-j`.
        self.is_remembered = is_remembered  # It holds for the verbs that run with no server.
        self.is_kept = is_kept  # It also holds for later servers, until one is given another value.
        self.is_internal = is_internal  # Our own commands set it, and it is no flag.

    def read(self, given: object, name: str) -> Value:
        try:
            return self.kind.read(given)
        except MustBe as expected:
            raise Refused(f"{name} must be {expected}, not {given!r:.40}.") from None

    if TYPE_CHECKING:  # Type checkers take the type of the attribute and of the keyword from these.

        def __get__(self, instance: object, owner: object) -> Value: ...

        def __set__(self, instance: object, value: Given | None) -> None: ...


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass_transform(kw_only_default=True)
class Declared(Fields):
    """The values of the options that a subclass declares."""

    __slots__ = ("_given",)  # A slot, so that `vars` has only the options.
    _declared: ClassVar[dict[str, Option[Any, Any]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = {name: option for name, option in vars(cls).items() if isinstance(option, Option)}
        for name, option in own.items():
            setattr(cls, name, option.default)
        cls._declared = cls._inherited("_declared") | own

    def __init__(self, **given: Any) -> None:
        """Refuses a name that is not declared, a bad value, and options that do not go together."""
        values = self.read_each(given)
        self.__dict__.update({name: option.default for name, option in self._declared.items()} | values)
        self._given = tuple(values)
        self.check()

    @classmethod
    def declared(cls) -> Mapping[str, Option[Any, Any]]:
        return cls._declared

    @classmethod
    def offered(cls) -> Mapping[str, Option[Any, Any]]:
        """Those that are for users."""
        return {name: option for name, option in cls._declared.items() if not option.is_internal}

    @classmethod
    def read_each(cls, given: Mapping[str, object]) -> dict[str, Any]:
        """The value of each that is not None."""
        if unknown := given.keys() - cls._declared.keys():
            raise Refused(f"{min(unknown)!r} is not an option. Use {', '.join(cls.offered())}.")
        return {
            name: cls._declared[name].read(value, name) for name, value in given.items() if value is not None
        }

    @classmethod
    def of(cls, values: Mapping[str, Any], given: Iterable[str] = ()) -> Self:
        """From values that have been read already."""
        options = cls.__new__(cls)
        options.__dict__.update(values)
        options._given = tuple(given)
        return options

    def check(self) -> None:
        """Override this to refuse options that do not go together."""

    def offered_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.offered()}

    def replaced(self, **values: Any) -> Self:
        """A copy with these values, which have been read already."""
        return self.of(vars(self) | values, self._given)

    def given(self, **values: Any) -> Self:
        """Like `replaced`, and they count as given."""
        return self.of(vars(self) | values, dict.fromkeys([*self._given, *values]))

    def was_given(self, name: str) -> bool:
        return name in self._given

    def as_words(self) -> list[str]:
        """The options that were given, as flags for another process."""
        words = []
        for name, option in self._declared.items():
            if self.was_given(name) and (value := getattr(self, name)) is not None and value is not False:
                words.append(
                    flag_of(name) + ("" if option.kind is SWITCH else f"={option.kind.write(value)}")
                )
        return words


Keywords = ParamSpec("Keywords")
First = TypeVar("First")
Second = TypeVar("Second")
Third = TypeVar("Third")


def method_takes(
    options: Callable[[], Callable[Keywords, Declared]],
) -> Callable[
    [Callable[Concatenate[First, Second, ...], Value]], Callable[Concatenate[First, Second, Keywords], Value]
]:
    """Tells type checkers that a method of one argument has the keywords of a Declared class.

    The class comes in a lambda that is never called, so that it need not be imported.
    """
    return lambda method: method


def method_of_two_takes(
    options: Callable[[], Callable[Keywords, Declared]],
) -> Callable[
    [Callable[Concatenate[First, Second, Third, ...], Value]],
    Callable[Concatenate[First, Second, Third, Keywords], Value],
]:
    """Like `method_takes`, for a method of two arguments."""
    return lambda method: method


def function_takes(
    options: Callable[[], Callable[Keywords, Declared]],
) -> Callable[[Callable[Concatenate[First, ...], Value]], Callable[Concatenate[First, Keywords], Value]]:
    """Like `method_takes`, for a function."""
    return lambda function: function
