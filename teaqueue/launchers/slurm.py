"""Clients as the jobs of a Slurm array."""

import contextlib
import os
import shlex
import subprocess
from collections.abc import Sequence

from teaqueue.errors import Refused, Unreachable
from teaqueue.net.finding import EVERY_ADDRESS, Target, connect, is_loopback, join_host

# The options of sbatch that take no value, or take one only after "=". Every other takes the next word.
_SWITCHES = {
    *("-H", "-k", "-O", "-Q", "-s", "-v", "-W"),
    *("--contiguous", "--exclusive", "--get-user-env", "--hold", "--ignore-pbs", "--nice", "--no-kill"),
    *("--no-requeue", "--oom-kill-step", "--overcommit", "--oversubscribe", "--parsable", "--propagate"),
    *("--reboot", "--requeue", "--spread-job", "--stepmgr", "--test-only", "--use-min-nodes", "--wait"),
}


def words_in_option(word: str) -> int:
    """How many words the sbatch option that starts with this one has."""
    has_value = "=" in word if word.startswith("--") else len(word) > 2
    return 1 if has_value or word in _SWITCHES else 2


def address_for_nodes(target: Target, advertised: str | None) -> tuple[str, str]:
    """The server's HOST:PORT and queue name. Refuses a server that other machines cannot reach."""
    link = connect(target)
    with contextlib.closing(link.channel):
        port, hello = link.channel.socket.getpeername()[1], link.hello
    host = advertised or (hello.host if hello.listen in EVERY_ADDRESS else hello.listen)
    if is_loopback(hello.listen):
        raise Refused(
            "the server listens on loopback only, so no node could reach it. Restart it with --public."
        )
    address = join_host(host, port)
    try:
        connect(Target(host=address)).channel.close()
    except Unreachable as error:
        raise Refused(
            f"the nodes would call {address}, but {error} Name the right address with --advertise."
        ) from None
    return address, os.path.basename(hello.path)


def job_script(
    client: str, address: str, queue_name: str, client_flags: Sequence[str], worker: Sequence[str]
) -> str:
    # A later -j, from the user, overrides this one.
    slots = '-j "${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}"'
    flags = ["--host", address, "-q", queue_name, "--exit-when-done", "--slurm-array", *client_flags]
    # With exec, the SIGTERM of a time limit, preemption or scancel reaches the client itself.
    return f"#!/bin/sh\nexec {shlex.quote(client)} {slots} {shlex.join([*flags, '--', *worker])}\n"


def sbatch_command(jobs: int, options: Sequence[str]) -> list[str]:
    for word in options:
        if word.partition("=")[0] in ("--array", "--wrap") or word[:2] == "-a":
            raise Refused(
                f"teaqueue sets {word.partition('=')[0]} itself. Use --jobs N, and name the worker last."
            )
    return ["sbatch", "--job-name=teaqueue", f"--array=1-{jobs}", *options]


def submit(command: Sequence[str], script: str) -> None:
    """sbatch prints the job's number, or why it refuses."""
    try:
        failed = subprocess.run(command, input=os.fsencode(script), check=False).returncode
    except FileNotFoundError:
        raise Refused("sbatch is not on PATH. Run this on a login node of the cluster.") from None
    if failed:
        raise Refused("sbatch has failed, for the reason above.")


def cancel_pending_jobs() -> None:
    """From inside a job: the others of its array that have not started are no longer needed."""
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        with contextlib.suppress(OSError):
            subprocess.run(["scancel", "--quiet", "--state=PENDING", array], check=False)
