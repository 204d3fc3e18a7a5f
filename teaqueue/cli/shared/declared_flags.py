"""Flags, made from the options that a Declared class has."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import PAIR, together
from teaqueue.cli.shared.syntax import FILE, Function, Parsed
from teaqueue.core.declaring import Declared, Option, flag_of
from teaqueue.core.kinds import LABELS, SWITCH


def _settings(option: Option[Any, Any]) -> dict[str, Any]:
    def checked(text: str) -> str:
        """The text stays as typed, and the Declared class reads it. This is so that click names a bad flag."""
        option.read(text, "it")
        return text

    if option.kind is SWITCH:
        return {"is_flag": True, "default": None} if option.is_kept else {"is_flag": True}
    if option.kind is LABELS:
        return {"type": PAIR, "multiple": True, "settle": lambda pairs: dict(pairs) or None}
    metavar = option.kind.metavar
    return {"type": FILE if metavar == "FILE" else Parsed(metavar, checked), "metavar": metavar}


def _long_flag(name: str, option: Option[Any, Any]) -> str:
    can_be_turned_off = option.is_kept and option.kind is SWITCH
    return f"{flag_of(name)}/{flag_of(f'no_{name}')}" if can_be_turned_off else flag_of(name)


def flags_of(options: type[Declared], but: Collection[str] = ()) -> Callable[[Function], Function]:
    return together(
        *(
            syntax.option(
                *filter(None, [option.short, _long_flag(name, option)]),
                help=option.help,
                **_settings(option),
            )
            for name, option in options.offered().items()
            if name not in but
        )
    )


def given(options: type[Declared], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's flags that this class declares, and that the user gave."""
    declared = options.declared()
    return {
        name: value
        for name, value in flags.items()
        if name in declared and value is not None and (value is not False or declared[name].is_kept)
    }
