"""The settings that a function reads through an object, as in `args.model`, `config["model"]` and `os.environ`."""

import dis
import inspect
import os
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType

_DEEPEST = 3  # As in config.training.optimizer.rate.
_OF_EACH_SLOT = ("TEAQUEUE_", "CUDA_VISIBLE_DEVICES")
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def is_users_own(function: FunctionType) -> bool:
    """Whether it is from a file of the user's project, and not from a library."""
    file = function.__code__.co_filename
    is_installed = file.startswith(("<frozen", *_INSTALLED)) or "-packages/" in file
    return not (is_installed or str(function.__globals__.get("__name__")).startswith("teaqueue."))


def _steps_in(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield from _steps_in(step.argval) if isinstance(step.argval, CodeType) else [step]


class SettingsRead:
    """Which object a name is looked up on is not known, so each name is tried on each."""

    def __init__(self, code: CodeType) -> None:
        steps = list(_steps_in(code))
        self._attributes = sorted(
            {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        )
        self._texts = sorted(
            {step.argval for step in steps if "CONST" in step.opname and type(step.argval) is str}
        )
        self._fills_a_dict = any(step.opname == "STORE_SUBSCR" for step in steps)  # Then that is no setting.
        self._reads_environment = any(
            step.argval in ("environ", "getenv") for step in steps if step.arg is not None
        )

    def of(self, name: str, owner: object, depth: int = _DEEPEST) -> Iterator[tuple[str, object]]:
        """Nothing of the owner's is called, since a proxy such as Flask's `request` raises for any question."""
        if issubclass(type(owner), dict):
            keys = () if self._fills_a_dict else self._texts
            found = {key: dict.get(owner, key) for key in keys}  # type: ignore[call-overload]
        else:
            found = {attribute: _attribute_of(owner, attribute) for attribute in self._attributes}
        for key, value in found.items():
            if value is not None:
                yield f"{name}.{key}", value
                if depth > 1:
                    yield from self.of(f"{name}.{key}", value, depth - 1)

    def of_environment(self) -> Iterator[tuple[str, str]]:
        for name in self._texts if self._reads_environment else ():
            if name.isidentifier() and name.isupper() and not name.startswith(_OF_EACH_SLOT):
                yield f"${name}", os.environ.get(name, "")


def _attribute_of(owner: object, name: str) -> object:
    if type(owner) is ModuleType and str(vars(owner).get("__file__") or _INSTALLED[0]).startswith(_INSTALLED):
        return None  # Such as sys.argv, which is no setting of the function's.
    value = inspect.getattr_static(owner, name, None)
    if type(value) is MemberDescriptorType and not issubclass(type(owner), type):  # In __slots__.
        try:
            return value.__get__(owner)
        except AttributeError:
            return None
    return value
