"""teaqueue status."""

from collections.abc import Sequence

from teaqueue.api.queue import Queue
from teaqueue.api.wording import lines_with
from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.flags import json_option
from teaqueue.cli.shared.output import tell, write_json, write_table, write_text
from teaqueue.cli.shared.queues import with_queues
from teaqueue.core.values import STATES, plural
from teaqueue.errors import TeaqueueError
from teaqueue.protocol.status import Status

_REASONS_SHOWN = 3


@syntax.command("status")
@with_queues
@syntax.option("--check", is_flag=True, help="Exit 1 if there is any advice.")
@json_option
def command(queues: Sequence[Queue], check: bool, as_json: bool) -> int:
    """Show the lines in each state, the rate, the clients and any advice."""
    answers, errors = _ask(queues)
    statuses = list(answers.values())
    total = {state: sum(getattr(status, state) for status in statuses) for state in STATES}
    is_healthy = not errors and all(status.healthy for status in statuses)
    if as_json:
        objects = [status._asdict() | {"healthy": status.healthy} for status in statuses]
        write_json(
            objects if len(queues) == 1 else [*objects, {"queue": "total", **total, "healthy": is_healthy}]
        )
    elif answers:
        _print(answers, total)
    for error in errors[:-1]:
        tell(str(error))
    if errors:
        raise errors[-1]
    return int(check and not is_healthy)


def _ask(queues: Sequence[Queue]) -> tuple[dict[str, Status], list[TeaqueueError]]:
    """One queue that cannot be had neither hides the others, nor adds its wait to that for another."""
    if len(queues) == 1:
        return {queues[0].name: queues[0].status()}, []
    from teaqueue.api.watching import in_background

    answers, errors = {}, []
    for name, answer in {queue.name: in_background(queue.status) for queue in queues}.items():
        try:
            answers[name] = answer.result()
        except TeaqueueError as error:
            errors.append(error)
    return answers, errors


def _print(statuses: dict[str, Status], total: dict[str, int]) -> None:
    rows = [
        [name, *(f"{getattr(status, state):,}" for state in STATES), status.pace]
        for name, status in statuses.items()
    ]
    if len(rows) > 1:
        rows.append(["total", *(f"{count:,}" for count in total.values()), ""])
    write_table([["queue", *STATES, ""], *rows], numeric=range(1, 1 + len(STATES)))
    for name, status in statuses.items():
        lead = f"{name}: " if len(statuses) > 1 else ""
        if status.clients:
            hosts = list(dict.fromkeys(client["host"] for client in status.clients))
            slots = plural(sum(client["slots"] for client in status.clients), "slot")
            where = ", ".join(hosts) if len(hosts) <= 6 else plural(len(hosts), "host")
            write_text([f"{lead}{plural(len(status.clients), 'client')} with {slots} on {where}."])
        write_text(
            f"{lead}{lines_with(each)} failed with {each['reason']}"
            for each in status.reasons[:_REASONS_SHOWN]
        )
        write_text(lead + text for text in (*status.passing_waits, *status.advice))
