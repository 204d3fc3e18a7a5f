"""The bytecode of all that `run` imports, in one file of the user's cache.

Finding and reading over 200 .pyc files takes a tenth of a short run. Like them, this file is only a cache: a
module whose source has changed is loaded from that, and the file is then made anew.
"""

import contextlib
import importlib
import marshal
import os
import sys
import time
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType

from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from teaqueue import system

_DIGEST_BYTES = 8
_KEPT_SECONDS = 30 * 86400  # Each installation has a file, and nothing says when one is gone.
_STANDARD = os.path.dirname(contextlib.__file__)

Codes = dict[str, tuple[tuple[int, int], CodeType]]  # By module, with the version of its source.


def _version_of(source: str) -> tuple[int, int]:
    found = os.stat(source)
    return found.st_size, found.st_ctime_ns


class _Cache:
    """A finder for sys.meta_path."""

    def __init__(self, codes: Codes) -> None:
        self._codes = codes
        self.has_missed = not codes

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if known := self._codes.pop(name, None):
            version, code = known
            with contextlib.suppress(OSError):
                if _version_of(code.co_filename) == version:
                    return _spec_of(name, code)
            self.has_missed = True
        return None


class _Loader(SourceFileLoader):
    code: CodeType

    def get_code(self, fullname: str) -> CodeType:
        return self.code


def _spec_of(name: str, code: CodeType) -> ModuleSpec:
    loader = _Loader(name, source := code.co_filename)
    loader.code = code
    spec = ModuleSpec(name, loader, origin=source)
    spec.has_location, spec.cached = True, ""
    if source.endswith("/__init__.py"):
        spec.submodule_search_locations = [os.path.dirname(source)]
    return spec


def _read(path: str) -> Codes:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        # Under sudo, the cache may be that of the user who called it.
        if (about := os.fstat(file.fileno())).st_uid == os.geteuid() and not about.st_mode & 0o022:
            data = memoryview(file.readall())
            if xxh3_64_digest(data[_DIGEST_BYTES:]) == data[:_DIGEST_BYTES]:
                codes: Codes = marshal.loads(data[_DIGEST_BYTES:])
                return codes
    return {}


def _write(path: str, names: set[str]) -> None:
    from teaqueue.net.token import write_secret

    os.makedirs(folder := os.path.dirname(path), mode=0o700, exist_ok=True)
    if not os.access(folder, os.W_OK):
        return
    for entry in os.scandir(folder):
        if entry.name.endswith(".code") and (
            entry.path == path or time.time() - entry.stat().st_mtime > _KEPT_SECONDS
        ):
            os.unlink(entry)
    codes: Codes = {}
    for name in names:
        loader = getattr(sys.modules.get(name), "__loader__", None)
        if (
            isinstance(loader, SourceFileLoader)
            and loader.name == name
            and _is_ours_or_standard(name, loader.path)
        ):
            version = _version_of(loader.path)
            if code := SourceFileLoader(name, loader.path).get_code(name):
                codes[name] = (version, code)
    data = marshal.dumps(codes)
    write_secret(path, xxh3_64_digest(data) + data)


def _is_ours_or_standard(name: str, source: str) -> bool:
    """Another package could be replaced by one in another place, which the cache would hide."""
    top = name.partition(".")[0]
    return top == "teaqueue" or (top in sys.stdlib_module_names and source.startswith(_STANDARD))


def import_through_cache(*modules: str) -> None:
    about = [system.__file__, _STANDARD, sys.version, sys.flags.optimize]
    with contextlib.suppress(OSError):  # Hosts that share a home may each have an installation at this path.
        about.append(_version_of(system.__file__))
    installation = xxh3_64_hexdigest(ascii(about).encode())
    path = os.path.join(system.user_folder("cache"), f"{installation}.code")
    cache, before = _Cache(_read(path)), set(sys.modules)
    sys.meta_path.insert(0, cache)
    try:
        for name in modules:
            importlib.import_module(name)
    finally:
        sys.meta_path.remove(cache)
    if cache.has_missed and not sys.dont_write_bytecode:
        with contextlib.suppress(OSError):
            _write(path, sys.modules.keys() - before)
