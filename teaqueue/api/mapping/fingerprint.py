"""What a function's code is, as far as can be told: a digest for each part, under a name that users know.

The parts are the function, the functions of its own module that it calls, their defaults and bound arguments,
and the constants in capitals that they use. Comments, docstrings, layout and line numbers do not count.
"""

import ast
import bisect
import contextlib
import dis
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import NamedTuple, cast

from xxhash import xxh3_64_hexdigest

from teaqueue.api.mapping.settings_read import SettingsRead, is_of_this_run, is_users_own, steps_in

_SCALARS = (str, bytes, int, float, complex, type(None), type(...))
_PLAIN_OBJECTS = (Decimal, date, timedelta, re.Pattern)
_CONTAINERS = (list, dict, set)
# Names of credentials, which may differ in each run and have no bearing on the answers.
_CREDENTIAL = r"(?:.*[_.$])?(?:(?:api|access|secret)_?key|(?:api|access|auth|hf)_token|secret|password)"
_FUNCTION_TYPES = (FunctionType, type(functools.cache(len)))

_Sources = dict[str, list[ast.expr]] | None


class Fingerprint(NamedTuple):
    code: dict[str, str]
    values: dict[str, str]  # Of the other numbers and strings that it reads, such as a model's name.


def fingerprint(*functions: object) -> Fingerprint:
    parts = _Parts()
    for function in functions:
        parts.add(function)
    values = {
        name: [text]
        for name, text in parts.values.items()
        if name not in parts.assigned and not re.fullmatch(_CREDENTIAL, name.lower())
    }
    return Fingerprint(_digests(parts.texts), _digests(values))


def _digests(parts: dict[str, list[str]]) -> dict[str, str]:
    return {name: xxh3_64_hexdigest(ascii(texts).encode()) for name, texts in parts.items()}


class _Parts:
    def __init__(self, outer: "_Parts | None" = None) -> None:
        """With `outer`, these are of a function in another of the user's modules."""
        self.texts: dict[str, list[str]] = {}
        self.values: dict[str, str] = {}
        self.assigned: set[str] = set()  # By the code itself, as a counter is.
        self._seen_elsewhere: list[object] = outer._seen_elsewhere if outer else []
        self._seen = self._seen_elsewhere if outer else []
        self._assignments: Callable[[str], _Sources] = (
            outer._assignments if outer else functools.cache(_assignments_in)
        )

    def add(self, function: object) -> None:
        if function is None or any(function is each for each in self._seen):
            return
        self._seen.append(function)
        if isinstance(function, functools.partial):
            self._note("its bound arguments", _text_of([function.args, sorted(function.keywords.items())]))
            for argument in (*function.args, *function.keywords.values()):
                if any(hasattr(type(argument), sign) for sign in ("__dataclass_fields__", "model_fields")):
                    for name, value in getattr(argument, "__dict__", {}).items():
                        self._note_value(name, value)
            self.add(function.func)
        elif isinstance(function, MethodType):
            self.add(function.__func__)
            self._add_methods(function.__self__, function.__func__)
        elif wrapped := getattr(function, "__wrapped__", None):  # A decorator's own code is a library's.
            self.add(wrapped)
        elif isinstance(function, FunctionType):
            self._add_function(function)
        elif isinstance(call := inspect.getattr_static(type(function), "__call__"), FunctionType):
            self.add(MethodType(call, function))
        else:  # A class, or a function with no Python code.
            self._note(getattr(function, "__qualname__", None) or type(function).__qualname__, "")

    def _note(self, name: str, text: str) -> None:
        self.texts.setdefault(name, []).append(text)

    def _note_value(self, name: str, value: object) -> None:
        if is_of_this_run(value):
            return
        if issubclass(type(value), (*_SCALARS, tuple, PurePath, Enum)) and value is not None:
            self.values[name] = _text_of(value)
        elif issubclass(type(value), _PLAIN_OBJECTS):
            self.values[name] = ascii(value)

    def _note_settings(self, function: FunctionType, reachable: dict[str, object]) -> None:
        """What it reads through these globals and closures, and the user's functions in other modules."""
        reads, found = SettingsRead(function.__code__), dict(reachable)
        for name, owner in reachable.items():
            for path, value in reads.of(name, owner):
                self._note_value(path, found.setdefault(path, value))
        self.values.update(reads.of_environment())
        for name, value in found.items():
            if type(value) is FunctionType and not _is_helper(value, function) and is_users_own(value):
                (other := _Parts(self)).add(value)
                self.values |= {f"{name} ({part})": _text_of(texts) for part, texts in other.texts.items()}
                self.values |= {
                    f"{name}.{part}": text
                    for part, text in other.values.items()
                    if part not in other.assigned
                }

    def _add_methods(self, owner: object, method: object) -> None:
        if isinstance(method, FunctionType):
            for name in _names_in(method.__code__):
                self._note_value(name, other := inspect.getattr_static(owner, name, None))
                if _is_helper(other, method) and not any(other is each for each in self._seen):
                    self.add(other)
                    self._add_methods(owner, other)

    def _add_function(self, function: FunctionType) -> None:
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        fixed = [value for value in defaults if not isinstance(value, _CONTAINERS)]
        self._note_container(f"a default of {function.__name__}", [*filter(_is_container, defaults)])
        self._note(function.__name__, _text_of([function.__code__, fixed]))
        self.assigned.update(_assigned_in(function.__code__))
        reachable = {name: function.__globals__.get(name) for name in _names_in(function.__code__)}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has no value yet.
                reachable[name] = cell.cell_contents
                self._note_value(name, cell.cell_contents)
                if _is_helper(cell.cell_contents, function):
                    self.add(cell.cell_contents)
        for name in _names_in(function.__code__):
            if _is_helper(value := function.__globals__.get(name), function):
                self.add(value)
            elif issubclass(type(value), type) and value.__module__ == function.__module__:
                self._add_class(cast(type, value), function)
            elif name.isupper() and value is not None:
                self._add_constant(name, value, self._assignments(function.__module__))
            else:
                self._note_value(name, value)
        self._note_settings(function, {name: value for name, value in reachable.items() if value is not None})

    def _add_constant(self, name: str, value: object, sources: _Sources) -> None:
        """What is written in the module is code. What that comes to may differ in each run, as a key does."""
        written = (sources or {}).get(name, [])
        if sources is None or (written and all(isinstance(each, ast.Constant) for each in written)):
            if issubclass(type(value), (*_SCALARS, tuple)):
                self.texts[name] = [_text_of(value)]
                return
        elif written:
            self.texts[name] = list(map(ast.dump, written))
        self._note_value(name, value)
        self._note_container(name, [value] if _is_container(value) else [])

    def _note_container(self, name: str, containers: list[object]) -> None:
        """One that starts empty is a cache, which fills as the function runs."""
        if containers and all(containers):
            self.values[name] = _text_of(containers)

    def _add_class(self, kind: type, caller: FunctionType) -> None:
        for member in vars(kind).values():
            method = member.__func__ if isinstance(member, staticmethod | classmethod) else member
            if _is_helper(method, caller):
                self.add(method)


def _is_container(value: object) -> bool:
    return issubclass(type(value), _CONTAINERS)


def _is_helper(value: object, caller: FunctionType) -> bool:
    # Only by its type, since a proxy such as Flask's `request` raises for any question.
    inner = inspect.unwrap(value) if type(value) in _FUNCTION_TYPES else None  # type: ignore[arg-type]
    return isinstance(inner, FunctionType) and inner.__globals__ is caller.__globals__


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _assigned_in(code: CodeType) -> Iterator[str]:
    stores = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
    return (step.argval for step in steps_in(code) if step.opname in stores)


def _assignments_in(module: str) -> _Sources:
    """What is assigned to each name at its top level. None with no source, as in a notebook."""
    try:
        statements = ast.parse(inspect.getsource(sys.modules[module])).body
    except (KeyError, OSError, TypeError, SyntaxError):
        return None
    assignments: dict[str, list[ast.expr]] = {}
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) and statement.value:
            for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                if isinstance(target, ast.Name):
                    assignments.setdefault(target.id, []).append(statement.value)
    return assignments


def _text_of(value: object) -> str:
    """The same in every process. An object that is not plain data counts only by its type."""
    if isinstance(value, CodeType):
        return _text_of([value.co_argcount, *_steps(value)])
    if isinstance(value, (*_SCALARS, PurePath, Enum)):
        return ascii(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_text_of, value))}]"
    if isinstance(value, set | frozenset | dict):
        members = value.items() if isinstance(value, dict) else value
        return f"{{{','.join(sorted(map(_text_of, members)))}}}"
    return type(value).__qualname__


def _steps(code: CodeType) -> Iterator[tuple[str, object]]:
    """With each constant in place of its number, which a docstring would shift."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]
    for step in steps:
        is_jump = step.opcode in dis.hasjrel
        yield step.opname, bisect.bisect_left(offsets, step.argval) if is_jump else step.argval
