"""Bash code as a loop that runs each line in a subshell. Forking bash takes a fraction of starting it."""

import contextlib
import functools
import os
import re
from collections.abc import Sequence

from teaqueue.client.commands.whole_lines import BASH

_MOST_BYTES = 1024  # Bash reads them one at a time, so for more a new bash is quicker.
# What would work differently in a subshell, or may hide something that would.
_NEEDS_OWN_BASH = re.compile(
    rb"\$\{?[$-]|\b(?:PPID|SECONDS|BASH_\w+|kill|shopt|alias|source|eval|break|continue|wait|disown|coproc)\b"
    rb"|(?<![^\s;&|(])\.\s|(?<![<>&|])&(?![&>])|(?<!<)<<(?!<)|\\\Z"
)
_ESCAPED = re.compile(rb"[^ -\[\]-~]")


def suits_a_loop(code: bytes) -> bool:
    exported = {name: body for name, body in os.environb.items() if name.startswith(b"BASH_FUNC_")}
    called = [code]
    for text in called:  # It grows, since functions call functions.
        for name in list(exported):
            if name.removeprefix(b"BASH_FUNC_").rstrip(b"%()") in text:
                called.append(exported.pop(name))
    return (
        bool(own_descriptors())
        and "BASH_ENV" not in os.environ
        and not any(map(_NEEDS_OWN_BASH.search, called))
    )


@functools.cache
def own_descriptors() -> bytes | None:
    """The folder through which a child can open our pipes, where there is one."""
    with contextlib.suppress(OSError):
        # It belongs to root if this process may not be looked into.
        if os.stat(folder := b"/proc/%s/fd" % os.readlink(b"/proc/self")).st_uid == os.geteuid():
            return folder
    return None


def loop_arguments(code: bytes, value_count: int) -> list[bytes]:
    """The loop's stdin must be a socket. It reads a request from that, and answers with the exit code."""
    names = [b"teaqueue_%d" % index for index in range(value_count)]
    reads = b" && ".join(b'IFS= read -r %s && printf -v %s %%b "$%s"' % (name, name, name) for name in names)
    values = b" ".join(b'"$%s"' % name for name in names)
    # The code starts on the first line, so that bash's messages have its own line numbers.
    loop = (
        b"set +e; while read -r teaqueue_out teaqueue_err && %s; do (set -e -- %s; %s\n) "
        b"</dev/null >|%s/$teaqueue_out 2>|%s/$teaqueue_err; echo $? >&0; done"
    )
    return [*BASH, loop % (reads, values, code, own_descriptors(), own_descriptors()), b"bash"]


def request_for(values: Sequence[bytes], stdout: int, stderr: int) -> bytes | None:
    """None if they are too long. It is ASCII, since `read` takes a newline for the rest of a broken character."""
    if sum(map(len, values)) > _MOST_BYTES:
        return None
    return (
        b"%d %d\n" % (stdout, stderr)
        + b"\n".join([_ESCAPED.sub(lambda byte: b"\\x%02x" % byte[0][0], value) for value in values])
        + b"\n"
    )
