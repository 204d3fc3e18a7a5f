"""The settings that a function reads through an object, as in `args.model`, `config["model"]` and `os.environ`."""

import dis
import inspect
import os
import re
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import PosixPath
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType

_DEEPEST = 3  # As in config.training.optimizer.rate.
_RECENT_SECONDS = 86400
_NO_SETTING = r"TEAQUEUE_.*|SLURM_.*|CUDA_VISIBLE_DEVICES|.*_TOKEN"  # In the environment.
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def _is_installed(file: str) -> bool:
    return file.startswith(("<frozen", *_INSTALLED)) or "-packages/" in file


def is_users_own(function: FunctionType) -> bool:
    """Whether it is from a file of the user's project, and not from a library."""
    is_ours = str(function.__globals__.get("__name__")).startswith("teaqueue.")
    return not (is_ours or _is_installed(function.__code__.co_filename))


def is_of_this_run(value: object) -> bool:
    """Such as the time at which the program began, or its temporary folder."""
    if type(value) is datetime:
        return bool(value.microsecond) and abs(value.timestamp() - time.time()) < _RECENT_SECONDS
    if type(value) is float and not value.is_integer():
        return 0 <= time.time() - value < _RECENT_SECONDS or _is_a_reading(value)
    return type(value) in (str, PosixPath) and str(value).startswith(
        os.path.join(tempfile.gettempdir(), "tmp")
    )


def _is_a_reading(seconds: float) -> bool:
    """Of time.monotonic or perf_counter, in this process. What somebody types has fewer digits."""
    if not 0 <= (ago := time.monotonic() - seconds) < _RECENT_SECONDS or round(seconds, 4) == seconds:
        return False
    import psutil

    return ago < time.time() - psutil.Process().create_time() + 1


def steps_in(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from steps_in(step.argval) if isinstance(step.argval, CodeType) else [step]


class SettingsRead:
    """Which object a name is looked up on is not known, so each name is tried on each."""

    def __init__(self, code: CodeType) -> None:
        steps = list(steps_in(code))
        self._attributes = sorted(
            {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        )
        self._texts = sorted(
            {step.argval for step in steps if "CONST" in step.opname and type(step.argval) is str}
        )
        self._reads_environment = any(
            step.argval in ("environ", "getenv") for step in steps if step.arg is not None
        )

    def of(self, name: str, owner: object, depth: int = _DEEPEST) -> Iterator[tuple[str, object]]:
        """Nothing of the owner's is called, since a proxy such as Flask's `request` raises for any question."""
        if issubclass(type(owner), dict):
            found = {key: dict.get(owner, key) for key in self._texts}  # type: ignore[call-overload]
        else:
            found = {attribute: _attribute_of(owner, attribute) for attribute in self._attributes}
        for key, value in found.items():
            if value is not None:
                yield f"{name}.{key}", value
                if depth > 1:
                    yield from self.of(f"{name}.{key}", value, depth - 1)

    def of_environment(self) -> Iterator[tuple[str, str]]:
        for name in self._texts if self._reads_environment else ():
            if name.isidentifier() and name.isupper() and not re.fullmatch(_NO_SETTING, name):
                yield f"${name}", os.environ.get(name, "")


def _attribute_of(owner: object, name: str) -> object:
    if type(owner) is ModuleType and _is_installed(vars(owner).get("__file__") or "<frozen"):
        return None  # Such as sys.argv, which is no setting of the function's.
    value = inspect.getattr_static(owner, name, None)
    if type(value) is MemberDescriptorType and not issubclass(type(owner), type):  # In __slots__.
        try:
            return value.__get__(owner)
        except AttributeError:
            return None
    return value
