"""A shorter way to our own modules. `run` imports 190, and searching for them took a tenth of a short run."""

import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType

_HEADER_BYTES = 16
_MOST_BYTES = 256 * 1024


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, cached: str, source: os.stat_result) -> None:
        super().__init__(name, path)
        self._cached = cached
        # As in PEP 552: no flags, and then the source's time and size.
        numbers = (int(source.st_mtime) & 0xFFFFFFFF) << 32 | source.st_size << 64
        self._header = MAGIC_NUMBER + numbers.to_bytes(12, "little")

    def get_code(self, fullname: str) -> CodeType | None:
        try:
            descriptor = os.open(self._cached, os.O_RDONLY)
        except OSError:
            return super().get_code(fullname)
        try:
            data = os.read(descriptor, _MOST_BYTES)
        finally:
            os.close(descriptor)
        is_current = data.startswith(self._header) and len(data) < _MOST_BYTES
        code: CodeType | None = marshal.loads(memoryview(data)[_HEADER_BYTES:]) if is_current else None
        return code if code and code.co_filename == self.path else super().get_code(fullname)


class OwnModules:
    """A finder for sys.meta_path. Whatever is not a source file with current bytecode goes Python's usual way."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith("teaqueue.")) or sys.flags.optimize or sys.pycache_prefix:
            return None
        folder, stem = path[0], name.rpartition(".")[2]
        try:
            source = os.stat(file := f"{folder}/{stem}.py")
        except OSError:
            return None
        cached = f"{folder}/__pycache__/{stem}.{sys.implementation.cache_tag}.pyc"
        spec = ModuleSpec(name, _Loader(name, file, cached, source), origin=file)
        spec.has_location, spec.cached = True, cached
        return spec
