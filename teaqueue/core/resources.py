"""The values of --slot-var, --memfree and --load. Each client works out for its own host what they come to."""

import re

from teaqueue.core.fields import Fields
from teaqueue.core.kinds import Kind, as_text
from teaqueue.errors import Refused

_NUMBER = r"[0-9]{1,15}(?:\.[0-9]*)?|\.[0-9]+"
_PREFIXES = "KMGT"
_SMALLEST_SIZE = 1 << 20
_LARGEST_SIZE = 1 << 49


class SlotVariable(Fields):
    name: str
    values: tuple[str, ...] = ()  # With none, the client looks at what the variable holds.

    def __str__(self) -> str:
        return f"{self.name}={','.join(self.values)}" if self.values else self.name


class Load(Fields):
    number: float
    is_percent: bool = False  # Of the host's cores.

    def __str__(self) -> str:
        return as_text(self.number) + "%" * self.is_percent


def _read_slot_variable(value: object) -> SlotVariable:
    name, has_list, listed = as_text(value).partition("=")
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise Refused(f"{name!r:.80} is not the name of a variable. Write it like CUDA_VISIBLE_DEVICES.")
    if name == "TEAQUEUE_CLIENT":
        raise Refused(f"teaqueue needs {name} to tell its workers from other processes. Use another name.")
    values = tuple(each.strip() for each in listed.split(",")) if has_list else ()
    if not all(values) or "\0" in listed:
        raise Refused(
            f"{value!r:.80} has an empty value. Write it like {name:.80}=0,1, or as {name:.80} alone."
        )
    return SlotVariable(name, values)


def _read_size(value: object) -> int:
    match = re.fullmatch(rf"({_NUMBER}) *(?:([{_PREFIXES}])I?)?B?", as_text(value).strip().upper())
    size = int(float(match[1]) * 1024 ** (_PREFIXES.index(match[2]) + 1 if match[2] else 0)) if match else 0
    if not _SMALLEST_SIZE <= size <= _LARGEST_SIZE:  # Whoever writes 4 or 512 has left out the unit.
        raise Refused(f"{value!r:.80} is not a size from 1M to 512T. Write it like 512M, 4G or 1.5G.")
    return size


def _read_load(value: object) -> Load:
    match = re.fullmatch(rf"({_NUMBER})(%?)", as_text(value).strip())
    if not match or not round(float(match[1]), 6):
        raise Refused(f"{value!r:.80} is not a load above 0. Write it like 8, or like 80% of the cores.")
    return Load(float(match[1]), bool(match[2]))


def format_size(size: float) -> str:
    """As --memfree takes it: `512M`, `1.5G`."""
    power = next((power for power in (4, 3, 2) if size >= 1024**power), 1)
    return f"{max(0, size) / 1024**power:.1f}".removesuffix(".0") + _PREFIXES[power - 1]


SLOT_VARIABLE = Kind("NAME[=A,B,...]", _read_slot_variable)
SIZE = Kind("SIZE", _read_size)
LOAD = Kind("N", _read_load)
