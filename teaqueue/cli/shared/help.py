"""--help with its flags in groups, and an -h that fits one screen."""

import functools
from typing import NamedTuple

import click

_OTHER = "Other"

_GROUPS = {
    "The list": "--queue --null --resume --header --colsep --comments --json --trim --unique --wait",
    "The worker": "--shell --call --max-args --stream --split --literal --dry-run",
    "How much at once": "--jobs -j --min-rate --rate --per --at-once --overlap",
    "Sharing a machine": "--slot-var --has --memfree --load",
    "Failures and stopping": "--retries --backoff --no-retry-on --timeout --halt-after --grace --exit-when-done",
    "Output": "--out --results --keep-order --tag --group --capture --quiet --verbose",
    "The queue's files": "--done --no-rewrite --no-history --forget",
    "Other hosts": "--host --public --listen --port --lost-after --tethered --client --advertise --send "
    "--workdir --ssh-config --ssh-option",
}
_GROUPS_OF_ADD = {
    "The lines": "--null --command --from-json --front --unique",
    "Their options": "--id --priority --at --delay --cron --hold --timeout --retries --meta",
    "The queue": "--queue --host",
}


class _Brief(NamedTuple):
    examples: list[str]
    common: str  # Flags, or for a group its verbs.


_BRIEFS = {
    "teaqueue": _Brief(
        [
            "find . -name '*.webm' > queue.txt; teaqueue run -j4 ./transcode.sh",
            "find . -name '*.log' | teaqueue run -j4 gzip {}",
            "teaqueue add --front urgent.webm",
        ],
        "run add status list cancel retry tail top",
    ),
    "run": _Brief(
        [
            "ls *.webm > queue.txt; teaqueue run -j4 --out {.}.mp4 ffmpeg -i {} {out}",
            "find . -name '*.log' | teaqueue run -j4 gzip {}",
            "teaqueue run python train.py --rate {1} --seed {2} ::: 0.1 0.01 ::: 1 2 3",
        ],
        "--queue --jobs --shell --max-args --out --keep-order --retries --timeout --dry-run",
    ),
    "server": _Brief(
        [
            "teaqueue-server",
            "teaqueue-server --public --retries 2 videos.txt",
            "teaqueue-server --header samples.csv",
        ],
        "--public --exit-when-done --header --retries --timeout --rate",
    ),
    "client": _Brief(
        [
            "teaqueue-client -j4 ./transcode.sh",
            "teaqueue-client -q logs.txt --exit-when-done gzip {}",
            "teaqueue-client --host box -j0 ./transcode.sh",
        ],
        "--queue --host --jobs --shell --max-args --exit-when-done --dry-run",
    ),
    "add": _Brief(
        [
            "teaqueue add a.webm b.webm",
            "find . -name '*.webm' -print0 | teaqueue add -0 --unique",
            "teaqueue add --delay 1h --command make -j4 all",
        ],
        "--queue --front --unique --priority --delay --command",
    ),
    "ssh": _Brief(
        [
            "teaqueue launch ssh box1 box2 -- ./transcode.sh",
            "teaqueue launch ssh -j4 --send box1 box2 -- ./transcode.sh",
            "teaqueue launch ssh -q logs.txt --exit-when-done box1 -- gzip {}",
        ],
        "--queue --jobs --send --workdir --exit-when-done --dry-run",
    ),
    "slurm": _Brief(
        [
            "teaqueue launch slurm --jobs 10 ./transcode.sh",
            "teaqueue launch slurm --jobs 4 --time 2:00:00 --gres gpu:1 ./train.sh",
            "teaqueue launch slurm --jobs 10 -q logs.txt gzip {}",
        ],
        "--jobs -j --queue --advertise --dry-run",
    ),
}


def _records(parameters: list[click.Parameter], context: click.Context) -> list[tuple[str, str]]:
    flags = (parameter for parameter in parameters if isinstance(parameter, click.Option))
    return list(filter(None, (flag.get_help_record(context) for flag in flags)))


def _named(command: click.Command, flags: str) -> list[click.Parameter]:
    found = (each for flag in flags.split() for each in command.params if flag in each.opts)
    return list(dict.fromkeys(found))


def _write_groups(
    groups: dict[str, str], command: click.Command, context: click.Context, formatter: click.HelpFormatter
) -> None:
    sections = {title: _named(command, flags) for title, flags in groups.items()}
    placed = {each for parameters in sections.values() for each in parameters}
    sections[_OTHER] = [each for each in command.get_params(context) if each not in placed]
    for title, parameters in sections.items():
        if records := _records(parameters, context):
            with formatter.section(title):
                formatter.write_dl(records)


def _brief_text(brief: _Brief, context: click.Context) -> str:
    command, formatter = context.command, context.make_formatter()
    command.format_usage(context, formatter)
    formatter.write_paragraph()
    with formatter.indentation():
        formatter.write_text(command.get_short_help_str(limit=200))
    formatter.write_paragraph()
    formatter.write("".join(f"  {example}\n" for example in brief.examples))
    if isinstance(command, click.Group):
        verbs = {name: command.get_command(context, name) for name in brief.common.split()}
        rows = [(name, verb.get_short_help_str(limit=200)) for name, verb in verbs.items() if verb]
    else:
        records = _records(_named(command, brief.common), context)
        rows = [(flag, meaning.partition(". ")[0].removesuffix(".") + ".") for flag, meaning in records]
    formatter.write_paragraph()
    with formatter.indentation():
        formatter.write_dl(rows)
    formatter.write_paragraph()
    formatter.write_text(f"For everything: {context.command_path} --help")
    return formatter.getvalue().rstrip("\n")


def _show_brief(name: str, context: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked and not context.resilient_parsing:
        click.echo(_brief_text(_BRIEFS[name], context))
        context.exit()


def group_flags(command: click.Command, name: str) -> None:
    if name in _BRIEFS and not isinstance(command, click.Group):
        groups = _GROUPS_OF_ADD if name == "add" else _GROUPS
        command.format_options = functools.partial(_write_groups, groups, command)  # type: ignore[method-assign]


def arrange_help(command: click.Command, name: str) -> None:
    """A command without a brief is short already, and click gives it -h as another name for --help."""
    if name in _BRIEFS:
        command.params.append(
            click.Option(
                ["-h"],
                is_flag=True,
                is_eager=True,
                expose_value=False,
                callback=functools.partial(_show_brief, name),
                help="Show the short help and exit.",
            )
        )
    group_flags(command, name)
    for child, subcommand in getattr(command, "commands", {}).items():
        arrange_help(subcommand, child)
