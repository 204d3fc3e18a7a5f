"""Declaring a command's flags and arguments as click does, but without importing it.

That import is a quarter of a short command's time. So getopt reads a command line that is in order, and click,
to which `clicking.py` passes the same declarations, is there for help, completion and every mistake.
"""

import getopt
import os
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from teaqueue.errors import Refused

Function = TypeVar("Function", bound=Callable[..., Any])


class _LeftToClick(Exception):
    pass


class Parsed:
    """A kind of value that one of our own functions reads."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self.parse = parse


FILE = Parsed("path", str)  # Shells complete it.


class Parameter:
    """`settings` are click's. Beside them, `settle` makes the final value of all that was given."""

    def __init__(
        self, names: Sequence[str], settle: Callable[[Any], Any] | None, settings: dict[str, Any]
    ) -> None:
        self.names = names
        self.settle = settle
        self.settings = settings
        pairs = [name.partition("/") for name in names if name.startswith("-")]
        self.flags = [flag for flag, _, _ in pairs]  # An argument has none.
        self.opposites = [opposite for _, _, opposite in pairs if opposite]
        self.is_switch = bool(settings.get("is_flag"))
        self.is_passed = settings.get("expose_value", True)
        self.name = names[-1].partition("/")[0].lstrip("-").replace("-", "_")

    def value_of(self, given: Sequence[str | bool]) -> Any:
        settings, kind = self.settings, self.settings.get("type", FILE)
        takes_many = settings.get("multiple") or settings.get("nargs") == -1
        is_required = settings.get("required", not (self.flags or takes_many))
        if (
            (len(given) > 1 and not takes_many)
            or (given and not isinstance(kind, Parsed))
            or (is_required and not given)
        ):
            raise _LeftToClick
        typed: Sequence[object] = given or (
            [] if takes_many else [settings.get("default", False if self.is_switch else None)]
        )
        values = tuple(kind.parse(each) if isinstance(each, str) else each for each in typed)
        value = values if takes_many else values[0]
        return self.settle(value) if self.settle else value


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """In the order in which they are written. They are in its __dict__, which functools.wraps copies."""
    return list(getattr(function, "parameters", ()))


def option(
    *names: str, settle: Callable[[Any], Any] | None = None, **settings: Any
) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        function.__dict__["parameters"] = [Parameter(names, settle, settings), *parameters_of(function)]
        return function

    return declare


argument = option  # Its name has no dash.


class Command:
    running: "ClassVar[Command]"  # In this process.

    def __init__(
        self, function: Callable[..., Any], name: str, last_flag: str, settings: dict[str, Any]
    ) -> None:
        self.function = function
        self.name = name
        self.last_flag = last_flag
        self.settings = settings
        self.parameters = parameters_of(function)
        self.values: dict[str, Any] = {}  # Those that it was called with.

    def call(self, **values: Any) -> Any:
        Command.running, self.values = self, values
        return self.function(**values)

    def split(self, words: Sequence[str]) -> tuple[list[str], list[str]]:
        """The words that are ours to parse, and those after `last_flag`."""
        for index, word in enumerate(words):
            if word == "--":
                break
            if word == self.last_flag:
                return list(words[: index + 1]), list(words[index + 1 :])
        return list(words), []

    def read(self, words: Sequence[str]) -> dict[str, Any] | None:
        """The values to call it with. None unless the words are in order, and leave no doubt."""
        try:
            return self._read(self.split(words)[0])
        except (getopt.GetoptError, Refused, _LeftToClick):
            return None

    def _read(self, words: list[str]) -> dict[str, Any]:
        owners = {flag: each for each in self.parameters for flag in (*each.flags, *each.opposites)}
        shorts = "".join(
            flag[1] + ":" * (not each.is_switch) for flag, each in owners.items() if flag[1] != "-"
        )
        longs = [flag[2:] + "=" * (not each.is_switch) for flag, each in owners.items() if flag[1] == "-"]
        has_flags_first = not self.settings.get("context_settings", {}).get("allow_interspersed_args", True)
        if "POSIXLY_CORRECT" in os.environ and not has_flags_first:
            raise _LeftToClick  # getopt would take a flag after an argument for an argument.
        found, rest = (getopt.getopt if has_flags_first else getopt.gnu_getopt)(words, shorts, longs)
        for word in words[: len(words) - len(rest)] if has_flags_first else words:
            if word.startswith("--") and word != "--" and word.partition("=")[0] not in owners:
                raise _LeftToClick  # getopt would take it for a flag that starts so.
        in_order = [*(owners[flag] for flag, _ in found), *self.parameters]  # As typed, and then the others.
        given: dict[Parameter, list[str | bool]] = {each: [] for each in in_order}
        for flag, text in found:
            given[owners[flag]].append(flag in owners[flag].flags if owners[flag].is_switch else text)
        if rest:
            if len(arguments := [each for each in self.parameters if not each.flags]) != 1:
                raise _LeftToClick
            given[arguments[0]] += rest
        values = {each: each.value_of(typed) for each, typed in given.items()}
        return {each.name: value for each, value in values.items() if each.is_passed}


def command(name: str = "", last_flag: str = "", **settings: Any) -> Callable[[Callable[..., Any]], Command]:
    """What follows `last_flag` is not parsed."""
    return lambda function: Command(function, name or function.__name__, last_flag, settings)
