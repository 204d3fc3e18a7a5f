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
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

_SCALARS = (str, bytes, int, float, complex, type(None), type(...))
_FUNCTION_TYPES = (FunctionType, type(functools.cache(len)))


class Fingerprint(NamedTuple):
    code: dict[str, str]
    # Of the other numbers and strings that it reads. One may be a model's name, or just a key or a port.
    values: dict[str, str]


def fingerprint(*functions: object) -> Fingerprint:
    parts = _Parts()
    for function in functions:
        parts.add(function)
    values = {name: [text] for name, text in parts.values.items() if name not in parts.assigned}
    return Fingerprint(_digests(parts.texts), _digests(values))


def _digests(parts: dict[str, list[str]]) -> dict[str, str]:
    return {name: xxh3_64_hexdigest(ascii(texts).encode()) for name, texts in parts.items()}


class _Parts:
    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = {}
        self.values: dict[str, str] = {}
        self.assigned: set[str] = set()  # By the code itself, as a counter is.
        self._seen: list[object] = []
        self._literals = functools.cache(_literals_in)

    def add(self, function: object) -> None:
        if function is None or any(function is each for each in self._seen):
            return
        self._seen.append(function)
        if isinstance(function, functools.partial):
            self._note("its bound arguments", _text_of([function.args, sorted(function.keywords.items())]))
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
        if issubclass(type(value), (*_SCALARS, PurePath, Enum)) and value is not None:
            self.values[name] = _text_of(value)

    def _add_methods(self, owner: object, method: object) -> None:
        if isinstance(method, FunctionType):
            for name in _names_in(method.__code__):
                self._note_value(name, other := inspect.getattr_static(owner, name, None))
                if _is_helper(other, method) and not any(other is each for each in self._seen):
                    self.add(other)
                    self._add_methods(owner, other)

    def _add_function(self, function: FunctionType) -> None:
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        # A list or a dict as a default is a cache, which fills as the function runs.
        fixed = [value for value in defaults if not isinstance(value, list | dict | set)]
        self._note(function.__name__, _text_of([function.__code__, fixed]))
        self.assigned.update(_assigned_in(function.__code__))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has no value yet.
                self._note_value(name, cell.cell_contents)
                if _is_helper(cell.cell_contents, function):
                    self.add(cell.cell_contents)
        for name in _names_in(function.__code__):
            if _is_helper(value := function.__globals__.get(name), function):
                self.add(value)
            elif name.isupper() and value is not None:
                self._add_constant(name, value, self._literals(function.__module__))
            if name not in self.texts:
                self._note_value(name, value)

    def _add_constant(self, name: str, value: object, literals: dict[str, object] | None) -> None:
        if issubclass(type(value), (*_SCALARS, tuple)):
            if literals is None or name in literals:
                self.texts[name] = [_text_of(value)]
        elif (
            literals and name in literals
        ):  # As it is written, since it may be a cache that has filled since.
            self.texts[name] = [_text_of(literals[name])]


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
    for step in dis.get_instructions(code):
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _assigned_in(step.argval)


def _literals_in(module: str) -> dict[str, object] | None:
    """The names whose value is written out in the module, and so is code. None with no source, as in a notebook.

    One that comes from the environment, such as a key or a port, may differ in each run.
    """
    try:
        statements = ast.parse(inspect.getsource(sys.modules[module])).body
    except (KeyError, OSError, TypeError, SyntaxError):
        return None
    literals: dict[str, object] = {}
    for statement in statements:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            with contextlib.suppress(ValueError, TypeError):
                value = ast.literal_eval(statement.value)
                targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                literals |= {target.id: value for target in targets if isinstance(target, ast.Name)}
    return literals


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
