"""teaqueue launch."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any

import click

from teaqueue.api.options import ProgramOptions
from teaqueue.cli.shared import exit_codes, feeding, syntax
from teaqueue.cli.shared.clicking import for_click
from teaqueue.cli.shared.declared_flags import flags_of, given
from teaqueue.cli.shared.flags import loudness_options, together
from teaqueue.cli.shared.output import messenger, write_text
from teaqueue.cli.shared.process_setup import on_stop_signals, prepare_to_keep_running
from teaqueue.cli.shared.queues import host_option, queue_option
from teaqueue.cli.shared.syntax import FILE
from teaqueue.client.commands.lookup import find_program
from teaqueue.errors import Refused
from teaqueue.launchers import slurm as slurm_launcher
from teaqueue.launchers.ssh import Fleet, server_address
from teaqueue.launchers.ssh_command import REMOTE_PORTS, SshCommands
from teaqueue.launchers.ssh_script import Remote, Sent
from teaqueue.net.finding import Target
from teaqueue.net.token import load_token
from teaqueue.storage.disk import write_all

_SENT_BYTES = 1024 * 1024
_SERVER_START_SECONDS = 5
_TAKEN = "teaqueue.launch"  # The key in click's context for the words that we take out before it parses.

_shared_options = together(
    queue_option,
    host_option,
    syntax.option("--client", metavar="PATH", help="Where teaqueue-client is over there."),
    syntax.option("--dry-run", is_flag=True, help="Print what would be sent, and start nothing."),
    loudness_options,
)


@click.group("launch")
def command() -> None:
    """Start clients on other hosts, over ssh or as Slurm jobs."""


def _own_client() -> str:
    beside = os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), "teaqueue-client")
    return beside if os.path.exists(beside) else shutil.which("teaqueue-client") or "teaqueue-client"


def _give_server_time(target: Target) -> None:
    """After `teaqueue-server &`, the next command comes before the server listens."""
    deadline = time.monotonic() + _SERVER_START_SECONDS
    while feeding.served_layout(target) is None and time.monotonic() < deadline:
        time.sleep(0.05)


def _client_options(flags: Mapping[str, Any], worker: Sequence[str], target: Target) -> ProgramOptions:
    """Refuses here what each client would refuse over there."""
    options = ProgramOptions(**given(ProgramOptions, flags))
    feeding.refuse_values_in(worker, options)
    to_run = feeding.command_from(worker, options, looks_up=False)
    if not flags["dry_run"]:
        _give_server_time(target)
    if to_run:
        to_run.recipe(layout := feeding.served_layout(target))
        to_run.out_template(layout)
    return options


def _client_flags(options: ProgramOptions, flags: Mapping[str, Any]) -> list[str]:
    return [*options.as_words(), *(f"--{name}" for name in ("quiet", "verbose") if flags[name])]


class _WorkerAfterDashes(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        ctx.meta[_TAKEN] = args[cut + 1 :]
        return super().parse_args(ctx, args[:cut])


def _to_send(worker: Sequence[str], call: str | None) -> Sent | None:
    if call:
        module, _, function = call.partition(":")
        if not os.path.isfile(path := f"{module.removesuffix('.py')}.py") or not function:
            raise Refused(
                f"--send with --call sends one file, and {call} names no FILE:FUNCTION in this folder."
            )
        return _read(path, function)
    return _read(find_program(worker[0])) if worker else None


def _read(path: str, function: str | None = None) -> Sent:
    with open(path, "rb") as file:
        if len(content := file.read(_SENT_BYTES + 1)) > _SENT_BYTES:
            raise Refused("--send is for a script of up to 1 MiB. Copy this worker to the hosts yourself.")
    return Sent(os.path.basename(path), content, function)


@command.command(cls=_WorkerAfterDashes)
@for_click
@syntax.argument("hosts", nargs=-1, required=True, metavar="HOST... -- WORKER [ARGS]...")
@syntax.option("--send", is_flag=True, help="Send WORKER, a local script, or the file of --call along.")
@syntax.option(
    "--workdir",
    metavar="FOLDER",
    help="Where workers run.  [default: this folder if the host has it, else home]",
)
@syntax.option("-F", "--ssh-config", type=FILE, metavar="FILE", help="Passed to ssh.")
@syntax.option("-o", "--ssh-option", metavar="OPTION", multiple=True, help="Passed to ssh.")
@_shared_options
@flags_of(ProgramOptions)
@click.pass_context
def ssh(context: click.Context, /, hosts: Sequence[str], **flags: Any) -> int:
    """Run a client on each HOST, until Ctrl-C.

    It reaches the server through an ssh tunnel, so the server can stay on loopback. Output is labelled by
    host, and a host that drops is reconnected. Ctrl-C stops the workers and hands their lines back.
    """
    worker, target = context.meta[_TAKEN], Target.choose(flags["path"], flags["host"]).or_default()
    if not (worker or flags["split"] or flags["shell"] or flags["call"]):
        raise Refused("name the worker after --, like: teaqueue launch ssh box1 box2 -- ./transcode.sh")
    if bad := [
        host for host in hosts if not host or host.startswith("-") or not host.isprintable() or " " in host
    ]:
        raise Refused(f"{bad[0]!r} is not a host. Write it as you would for ssh.")
    if flags["send"] and flags["shell"]:
        raise Refused(
            "the code of --shell reaches the hosts as it is, so --send has no file to send. Leave it out."
        )
    options = _client_options(flags, worker, target)
    remote = Remote(
        client_flags=_client_flags(options, flags),
        worker=worker,
        clients=[flags["client"]] if flags["client"] else ["teaqueue-client", _own_client()],
        folder=flags["workdir"] or os.getcwd(),
        folder_is_required=bool(flags["workdir"]),
        sent=_to_send(worker, options.call) if flags["send"] else None,
    )
    ssh_options = [
        *(["-F", flags["ssh_config"]] if flags["ssh_config"] else []),
        *(f"-o{option}" for option in flags["ssh_option"]),
    ]
    if flags["dry_run"]:
        server = server_address(target)
        for commands in (SshCommands(host, ssh_options, "SOCKET") for host in hosts):
            write_text(
                map(shlex.join, [commands.session(), commands.tunnel("forward", REMOTE_PORTS[0], server)])
            )
        write_text(
            [
                "# Each gets this script on stdin, and then the port and the token:",
                *remote.script().split("\n"),
            ]
        )
        return exit_codes.FINE
    if not shutil.which("ssh"):
        raise Refused("ssh is not on PATH. Install the OpenSSH client.")
    fleet = Fleet(
        target, remote, ssh_options, load_token(), options.grace, messenger(flags["quiet"]), write_all
    )
    prepare_to_keep_running()
    on_stop_signals(lambda _: fleet.stop())
    return fleet.run(hosts)


class _WithSbatchOptions(click.Command):
    def __init__(self, *args: Any, **settings: Any) -> None:
        """Here --jobs counts Slurm jobs, so only -j is the client's slots. -n and -k are sbatch's."""
        super().__init__(*args, **settings)
        for option in self.params:
            taken = ("--jobs",) if option.name == "jobs" else ("-n", "-k")
            option.opts = [name for name in option.opts if name not in taken]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Before the worker, every option that is not ours is sbatch's."""
        options = [option for option in self.get_params(ctx) if isinstance(option, click.Option)]
        is_switch = {name: option.is_flag for option in options for name in option.opts}
        ours: list[str] = []
        theirs = ctx.meta[_TAKEN] = []
        while args and args[0].startswith("-") and args[0] != "--":
            name = args[0].partition("=")[0] if args[0].startswith("--") else args[0][:2]
            if name in is_switch:
                count = 1 if is_switch[name] or name != args[0] else 2
                ours, args = ours + args[:count], args[count:]
            else:
                option, rest = slurm_launcher.split_option(args)
                theirs.append(option)
                args = list(rest)
        return super().parse_args(ctx, ours + args)


@command.command(cls=_WithSbatchOptions, context_settings=feeding.WORKER_LAST)
@for_click
@feeding.worker_argument
@syntax.option(
    "--jobs",
    "array_size",
    type=click.IntRange(1),
    required=True,
    metavar="N",
    help="How many jobs to submit.",
)
@syntax.option("--advertise", metavar="HOST", help="The name or address at which the nodes reach the server.")
@_shared_options
@flags_of(ProgramOptions, but=["exit_when_done"])
@click.pass_context
def slurm(context: click.Context, /, worker: Sequence[str], array_size: int, **flags: Any) -> None:
    """Submit clients as a job array.

    Any other option before WORKER, such as --time, --partition or --gres, goes to sbatch. Each job has a
    slot for each of its CPUs unless -j says otherwise, and leaves when the queue is drained.
    -n and -k are sbatch's here, so write ours as --max-args and --keep-order.
    """
    target = Target.choose(flags["path"], flags["host"]).or_default()
    options = _client_options(flags, worker, target)
    theirs = context.meta[_TAKEN] + ["--quiet"] * flags["quiet"]
    sbatch = slurm_launcher.sbatch_command(array_size, theirs, options.grace, options.was_given("jobs"))
    starts_here = not slurm_launcher.has_option(theirs, "-D", "--chdir", shortest=4)
    if starts_here and worker and worker[0].startswith("./") and not flags["shell"]:
        find_program(worker[0])  # Better to fail now than after the wait.
    address, name = slurm_launcher.address_for_nodes(target, flags["advertise"])
    client = flags["client"] or _own_client()
    script = slurm_launcher.job_script(client, address, name, _client_flags(options, flags), worker)
    if flags["dry_run"]:
        write_text([f"# {shlex.join(sbatch)} gets this script on stdin:", *script.splitlines()])
    else:
        slurm_launcher.submit(sbatch, script)
        if options.grace:
            messenger(flags["quiet"])("info", slurm_launcher.ABOUT_GRACE)
