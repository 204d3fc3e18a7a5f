"""Regular expressions that cost nothing until they are used, and no lookup in re's cache after that."""

import re
from typing import Any, AnyStr, cast


class _Uncompiled:
    def __init__(self, pattern: str | bytes) -> None:
        self._pattern = pattern

    def __getattr__(self, name: str) -> Any:
        found = self.__dict__[name] = getattr(re.compile(self._pattern), name)
        return found


def compiled_later(pattern: AnyStr) -> re.Pattern[AnyStr]:
    return cast("re.Pattern[AnyStr]", _Uncompiled(pattern))
