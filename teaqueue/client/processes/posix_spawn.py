"""The C library's posix_spawn, called directly.

os.posix_spawn converts the environment on every call, and holds the GIL until the child has started, which
stalls every other slot. With two slots, this runs about 15% more lines a second.
Some builds of Python, conda-forge's among them, also lack its `setsid`.
"""

import ctypes
import functools
import os
import signal
import sys
from collections.abc import Mapping, Sequence

Strings = ctypes.Array[ctypes.c_char_p]

_SET_SIGNAL_DEFAULTS = 0x04
_SET_SESSION = 0x400 if sys.platform == "darwin" else 0x80
_OPAQUE_BYTES = 1024  # More than any system's attributes, file actions or signal set.
# Without pipe2, as on macOS, another thread's new pipe could leak into the child, so there the GIL is kept.
_libc = (ctypes.CDLL if hasattr(os, "pipe2") else ctypes.PyDLL)(None)


def _check(code: int) -> None:
    if code:
        raise OSError(code, os.strerror(code))


def prepare_environment(variables: Mapping[bytes, bytes]) -> Strings:
    return (ctypes.c_char_p * (len(variables) + 1))(*(b"%s=%s" % pair for pair in variables.items()))


@functools.cache
def _attributes() -> "ctypes.Array[ctypes.c_char] | None":
    """None where posix_spawn cannot make a session: before glibc 2.26, as on CentOS 7."""
    attributes, signals = (
        ctypes.create_string_buffer(_OPAQUE_BYTES),
        ctypes.create_string_buffer(_OPAQUE_BYTES),
    )
    _libc.sigemptyset(signals)
    # Python ignores these two, which children would inherit. Naming all that we do not ignore changes nothing,
    # but saves glibc a system call for each.
    usual = {number for number in signal.valid_signals() if signal.getsignal(number) != signal.SIG_IGN}
    for number in {signal.SIGPIPE, signal.SIGXFSZ} | usual - {signal.SIGKILL, signal.SIGSTOP}:
        _libc.sigaddset(signals, int(number))
    _check(_libc.posix_spawnattr_init(attributes))
    _check(_libc.posix_spawnattr_setsigdefault(attributes, signals))
    is_refused = _libc.posix_spawnattr_setflags(
        attributes, ctypes.c_short(_SET_SIGNAL_DEFAULTS | _SET_SESSION)
    )
    return None if is_refused else attributes


class _FileActions:
    def __init__(self, streams: tuple[int, ...]) -> None:
        self._as_parameter_ = ctypes.create_string_buffer(_OPAQUE_BYTES)
        self._destroy = _libc.posix_spawn_file_actions_destroy
        _check(_libc.posix_spawn_file_actions_init(self))
        for number, stream in enumerate(streams):
            _check(_libc.posix_spawn_file_actions_adddup2(self, stream, number))

    def __del__(self) -> None:
        self._destroy(self._as_parameter_)


# The same few descriptors come up again and again.
_file_actions = functools.lru_cache(maxsize=4096)(_FileActions)
_encoded = functools.lru_cache(os.fsencode)


def spawn(program: str, arguments: Sequence[bytes], environment: Strings, streams: Sequence[int]) -> int:
    """Start it in a session of its own, with up to three `streams` as its descriptors from 0 on. Returns its id."""
    if (attributes := _attributes()) is None:
        return _fork_and_exec(program, arguments, environment, streams)
    pid, actions = ctypes.c_int(), _file_actions(tuple(streams))
    words = (ctypes.c_char_p * (len(arguments) + 1))(*arguments)
    if code := _libc.posix_spawn(
        ctypes.byref(pid), _encoded(program), actions, attributes, words, environment
    ):
        raise OSError(code, os.strerror(code), program)
    return pid.value


def _fork_and_exec(
    program: str, arguments: Sequence[bytes], environment: Strings, streams: Sequence[int]
) -> int:
    import subprocess

    stdin, stdout, stderr = (streams[number] if number < len(streams) else None for number in range(3))
    try:
        process = subprocess.Popen(
            arguments,
            executable=os.path.join(os.curdir, program) if os.sep not in program else program,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env=dict(pair.partition(b"=")[::2] for pair in environment[:-1] if pair),
            close_fds=False,
            start_new_session=True,
        )
    except OSError as error:
        raise OSError(error.errno, error.strerror, program) from None
    process.returncode = 0  # The caller waits for it. Otherwise subprocess would, at some later start.
    return process.pid
