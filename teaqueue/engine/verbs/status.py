"""status, and the state of one line."""

import itertools
import shlex
from typing import TYPE_CHECKING, Any

from teaqueue.core.board import Board
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lease import OUT, Lease
from teaqueue.core.lines import key_of, keys_of, text_of
from teaqueue.core.marks import FAILED, MALFORMED, STATE_OF, UNFINISHED
from teaqueue.core.sheet import Stale
from teaqueue.core.values import plural
from teaqueue.engine.engine import Engine
from teaqueue.engine.reasons import commonest_reasons
from teaqueue.engine.recap import LAST_RUN, failure_fields, line_fields
from teaqueue.protocol.replies import StateReply
from teaqueue.protocol.requests import GetState, GetStatus
from teaqueue.protocol.status import Status

if TYPE_CHECKING:
    from teaqueue.engine.waits import Wait

_RUNNING_SHOWN = 200


def board_to_report(engine: Engine) -> Board:
    """A server can report on the last version of the file while the next one is being saved."""
    if engine.is_server:
        engine.follower.follow()
    else:
        engine.complete_board()
        engine.dispatcher.expire(engine.world.clock(), reap_seconds=0)
    engine.follower.board.wake(engine.world.clock())
    return engine.follower.board


def status(engine: Engine, request: GetStatus) -> Status:
    board_to_report(engine)
    now, outcomes, counts = engine.world.clock(), engine.outcomes, engine.counts()
    counts |= {"done": engine.recorder.entries.done_count(), "cancelled": engine.cancelled.count()}
    left = counts["waiting"] + counts["running"]
    at_once = min(counts["running"], sum(client.slots for client in engine.clients.connected.values()))
    is_going = counts["running"] or (left and engine.clients.connected and not engine.is_paused)
    rate = outcomes.recap.pace.rate(at_once, now) if is_going else 0.0
    flags = (
        engine.paths.flags
        if request.flags is None
        else "".join(f" {shlex.quote(str(word))}" for word in request.flags)
    )
    lasting_waits, waits = _waits(engine)
    left = max(0, left - sum(wait.lines for wait in lasting_waits))  # No time will see to those.
    return Status(
        queue=engine.world.disk.current(engine.paths.queue),
        server=engine.is_server,
        paused=engine.is_paused,
        settings={
            **engine.settings.offered_values(),
            "done": engine.world.disk.current(engine.recorder.entries.log.path),
        }
        if engine.is_server
        else {},
        done_this_run=outcomes.done,
        rate=rate,
        seconds_left=left / rate if rate and left and not engine.is_paused else None,
        advice=_advice(engine, counts, flags, bool(waits["waits"])) + list(map(str, lasting_waits)),
        clients=[
            {
                "id": client.id,
                "host": client.host,
                "slots": client.slots,
                "running": min(client.slots, engine.ledger.count_out(client.id)),
                "done": client.done,
                "failed": client.failed,
                "benched": engine.clients.is_benched(client.id),
                "has": sorted(client.has),
                "slot_values": list(client.slot_values),
                "obstacle": client.obstacle,
            }
            for client in engine.clients.connected.values()
        ],
        running_lines=_running_lines(engine, now),
        **dict[str, Any](counts),
        **_recap(engine, now),
        reasons=commonest_reasons(engine.ledger),
        **waits,
    )


def _recap(engine: Engine, now: float) -> dict[str, Any]:
    """The fields that are about this run, or with no server about the last."""
    if not engine.is_server and (last := engine.ledger.note(LAST_RUN)):
        fields: dict[str, Any] = dict(last)
        fields["last_run"] = {name: fields.pop(name) for name in ("began", "ended")}
        return fields
    outcomes = engine.outcomes
    step, bars = outcomes.recap.chart.recent(now)
    return {
        "recent_failures": [failure_fields(failure) for failure in reversed(outcomes.recent_failures)],
        "chart_seconds": step,
        "chart": bars,
        "slowest_lines": outcomes.recap.slowest_lines(),
        "last_run": None,
    }


def _waits(engine: Engine) -> tuple[list["Wait"], dict[str, Any]]:
    """The waits that will not end by themselves, and the fields about all."""
    waits = engine.waits()
    try:
        reasons, limits, barriers = waits.reasons(), waits.limits(), waits.barriers()
    except Stale:  # The file is being saved. The counts are still worth having.
        engine.follower.outdate()
        reasons, limits, barriers = [], [], []
    return [wait for wait in reasons if wait.is_lasting], {
        "waits": list(map(str, reasons)),
        "limits": [use._asdict() for use in limits],
        "barriers": [barrier._asdict() for barrier in barriers],
    }


def _running_lines(engine: Engine, now: float) -> list[dict[str, Any]]:
    """For each client its oldest lines, one for each slot. The others are fetched ahead."""
    rows: list[tuple[Lease, int]] = []
    for client_id, leases in engine.ledger.by_client.items():
        client = engine.clients.connected.get(client_id)
        held = (
            (lease, index)
            for lease in leases.values()
            for index, state in enumerate(lease.states)
            if state == OUT
        )
        rows += itertools.islice(held, client.slots if client else _RUNNING_SHOWN)
    rows.sort(key=lambda row: row[0].at)
    return [
        line_fields(lease.keys[index]) | {"host": lease.host, "seconds": max(0.0, now - lease.at)}
        for lease, index in rows[:_RUNNING_SHOWN]
    ]


def _most_are_failing(engine: Engine, counts: dict[str, int]) -> bool:
    """Lines that failed in an earlier run come first in the next, and say nothing about the others."""
    outcomes = engine.outcomes
    return (
        min(counts["failed"], outcomes.failed_anew) > outcomes.done
        if engine.is_server
        else counts["failed"] > counts["done"]
    )


def _advice(engine: Engine, counts: dict[str, int], flags: str, is_held_back: bool) -> list[str]:
    """Anything here makes the queue unhealthy."""
    advice = [text[0].upper() + text[1:] for text in (engine.problem, engine.trouble) if text]
    has_work = counts["waiting"] + counts["running"] and not engine.is_paused
    if not engine.is_server and (has_work or counts["delayed"]):
        advice.append(
            f"No server is running. Start teaqueue-server {engine.paths.argument}, or teaqueue run{flags} WORKER"
        )
    elif has_work and not engine.clients.connected:
        advice.append(f"No client is connected. Start one: teaqueue-client{flags} WORKER")
    if _most_are_failing(engine, counts):
        advice.append(f"Most lines are failing. See why: teaqueue history{flags} --failed")
    if deferred := engine.deferred_count():
        advice.append(
            f"{plural(deferred, 'added line')} will go in when the program that is writing the file ends."
        )
    if malformed := engine.follower.board.sheet.totals[MALFORMED]:
        advice.append(
            f"{plural(malformed)} held for a bad option. See why: teaqueue list{flags} --state held --json"
        )
    if benched := [
        client.host for client in engine.clients.connected.values() if engine.clients.is_benched(client.id)
    ]:
        advice.append(f"Benched for failing every line: {', '.join(benched[:5])}. Check the worker there.")
    samples = list(engine.backlog)[::2]
    if (
        has_work
        and engine.clients.connected
        and not is_held_back  # More slots would not help.
        and len(samples) > 3
        and all(a < b for a, b in itertools.pairwise(samples))
    ):
        advice.append("The backlog is growing. Add clients, or slots with -j.")
    return advice


def state(engine: Engine, request: GetState) -> StateReply:
    """The state of the line that one `add` put in."""
    key, sheet = request.body.removesuffix(b"\n"), board_to_report(engine).sheet
    match request.hint:
        case [engine.follower.generation, int(position)] if 0 <= position < len(sheet.marks):
            if sheet.mark(position) and key_of(sheet.line(position)) == key:
                return StateReply(state=STATE_OF[sheet.mark(position)], hint=request.hint)
    text, log_offset = text_of(key), request.log_offset
    for positions, lines in sheet.chunks(UNFINISHED):
        if text in b"\n".join(lines) and key in (keys := keys_of(lines)):
            position = positions[keys.index(key)]
            if sheet.mark(position) == FAILED and _is_logged(engine, key, log_offset):
                break  # That is an older copy.
            return StateReply(
                state=STATE_OF[sheet.mark(position)], hint=[engine.follower.generation, position]
            )
    if any(key in keys_of(list(addition.lines)) for addition in engine.ledger.deferred):
        return StateReply(state="waiting")
    return StateReply(state=_state_when_absent(engine, key, log_offset))


def _is_logged(engine: Engine, key: bytes, log_offset: int) -> bool:
    ledger = engine.ledger
    entries = engine.recorder.entries.log.entries(
        log_offset if 0 <= log_offset <= ledger.log_end.offset else 0, ledger.log_end.offset
    )
    return key in ledger.unlogged or key in ledger.carried or any(key in batch for batch in entries)


def _state_when_absent(engine: Engine, key: bytes, log_offset: int) -> str:
    if not engine.follower.board.runs_of(key) <= engine.ledger.detached:
        return "running"
    if _is_logged(engine, key, log_offset):
        return "done"
    if any(key in keys_of(unjoin_lines(run)) for run in engine.cancelled.runs_backwards()):
        return "cancelled"
    # Deleted in an editor, unless the log has forgotten it.
    return "done" if engine.settings.forget else "cancelled"
