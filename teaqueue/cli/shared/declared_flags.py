"""click's flags, made from the options that a Declared class has."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import click

from teaqueue.cli.shared.flags import FILE, PAIR, Function, Parsed, together
from teaqueue.core.declaring import Declared, Option, flag_of
from teaqueue.core.kinds import LABELS, SWITCH


def _click_settings(option: Option[Any, Any]) -> dict[str, Any]:
    def checked(text: str) -> str:
        """The text stays as typed, and the Declared class reads it. This is so that click names a bad flag."""
        option.read(text, "it")
        return text

    if option.kind is SWITCH:
        return {"is_flag": True}
    if option.kind is LABELS:
        return {"type": PAIR, "multiple": True, "callback": lambda _, __, pairs: dict(pairs) or None}
    metavar = option.kind.metavar
    return {"type": FILE if metavar == "FILE" else Parsed(metavar, checked), "metavar": metavar}


def flags_of(options: type[Declared], but: Collection[str] = ()) -> Callable[[Function], Function]:
    return together(
        *(
            click.option(
                *filter(None, [option.short, flag_of(name)]), help=option.help, **_click_settings(option)
            )
            for name, option in options.declared().items()
            if name not in but
        )
    )


def given(options: type[Declared], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's flags that this class declares, and that the user gave."""
    declared = options.declared()
    return {name: value for name, value in flags.items() if name in declared and value not in (None, False)}
