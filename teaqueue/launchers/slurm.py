"""Clients as the jobs of a Slurm array."""

import contextlib
import math
import os
import shlex
import subprocess
from collections.abc import Sequence

from teaqueue.errors import Refused, Unreachable
from teaqueue.net.finding import EVERY_ADDRESS, Target, connect, is_loopback, join_host

# The options of sbatch that take no value, or take one only in the same word. Every other takes the next word.
_SHORT_SWITCHES = "HhOQsVvW"
_LONG_SWITCHES = (
    *("--contiguous", "--exclusive", "--get-user-env", "--hold", "--ignore-pbs", "--nice", "--no-kill"),
    *("--no-requeue", "--oom-kill-step", "--overcommit", "--oversubscribe", "--parsable", "--propagate"),
    *("--quiet", "--reboot", "--requeue", "--spread-job", "--stepmgr", "--test-only", "--usage"),
    *("--use-min-nodes", "--verbose", "--version", "--wait"),
)
_LONGEST_WARNING = 65535  # For sbatch's --signal, in seconds.

ABOUT_GRACE = (
    "A plain scancel signals the workers too, which ends them at once. "
    "To give them the grace: scancel --state=PENDING JOB; scancel --batch --signal=TERM JOB"
)


def split_option(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """The sbatch option that these start with, and the words after it.

    A value is joined to its option. If that was a switch that we do not know, sbatch then refuses it, where it
    would have taken the next word for the script to submit.
    """
    first, *rest = words
    if is_long := first.startswith("--"):  # sbatch takes abbreviations.
        wants_value = "=" not in first and not any(switch.startswith(first) for switch in _LONG_SWITCHES)
    else:
        letter = first[1:].lstrip(_SHORT_SWITCHES)
        wants_value = len(letter) == 1 and letter != "k"
    if not wants_value:
        return first, rest
    if not rest or rest[0] == "--" or not (is_long or rest[0]):
        raise Refused(f"{first} is no option of teaqueue's, and as one of sbatch's it needs a value.")
    return first + "=" * is_long + rest[0], rest[1:]


def has_option(options: Sequence[str], short: str, long: str, shortest: int) -> bool:
    """`shortest` is the length of the shortest abbreviation of `long` that sbatch takes."""
    return any(
        len(name := word.partition("=")[0]) >= shortest and long.startswith(name)
        if word.startswith("--")
        else bool(short) and word[1:].lstrip(_SHORT_SWITCHES).startswith(short[1])
        for word in options
    )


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
    slots = '-j "${SLURM_CPUS_ON_NODE:-1}"'
    flags = ["--host", address, "-q", queue_name, "--exit-when-done", "--slurm-array", *client_flags]
    # With exec, the SIGTERM of a time limit, preemption or scancel reaches the client itself.
    return f"#!/bin/sh\nexec {shlex.quote(client)} {slots} {shlex.join([*flags, '--', *worker])}\n"


def sbatch_command(jobs: int, options: Sequence[str], grace: float, has_own_slots: bool) -> list[str]:
    """sbatch keeps the last value of an option, so the user's come last."""
    for short, long in (("-a", "--array"), ("", "--wrap")):
        if has_option(options, short, long, shortest=4):
            raise Refused(f"teaqueue sets {long} itself. Use --jobs N, and name the worker last.")
    command = ["sbatch", "--job-name=teaqueue", f"--array=1-{jobs}"]
    if not has_own_slots and has_option(options, "-n", "--ntasks", shortest=8):
        command.append("--nodes=1")  # A client can use only the CPUs of its own node.
    if grace:  # At the time limit itself, Slurm signals the workers too.
        command.append(f"--signal=B:TERM@{min(math.ceil(grace), _LONGEST_WARNING)}")
    return [*command, *options]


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
