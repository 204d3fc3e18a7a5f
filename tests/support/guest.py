"""A machine of our own, with its own kernel, memory and cgroups: User-mode Linux on this machine's files."""

import os
import shlex

from tests.support.folder import needs

needs_guest = needs("linux.uml", "ip")

# Only the folder can be written. The kernel's first process may not end, so it switches the machine off.
_INIT = """#!/bin/sh
export {variables}
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t hostfs -o "$HOME" none "$HOME"
cd "$HOME"
ip link set lo up
sh -ex guest.sh < /dev/null > guest.log 2>&1
echo $? > guest.code
sync
echo o > /proc/sysrq-trigger
sleep 60
"""


def run_in_guest(folder, megabytes, code):
    """Run shell code there as root, in that folder, which is also its home."""
    variables = {name: os.environ[name] for name in ("PATH", "TEAQUEUE_TOKEN")} | {"HOME": str(folder.path)}
    folder.script("init", _INIT.format(variables=shlex.join(map("=".join, variables.items()))))
    folder.script("guest.sh", code)
    kernel = ["rootfstype=hostfs", "ro", f"init={folder / 'init'}", "con=null", "con0=null,fd:1", "quiet"]
    guest = folder.start("linux.uml", f"mem={megabytes}M", *kernel)
    guest.wait(300)
    log = "\n".join(folder.lines("guest.log"))
    assert folder.lines("guest.code") == ["0"], log or guest.out
    return log
