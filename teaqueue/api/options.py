"""The options of servers and clients, beyond the engine's own settings."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from teaqueue import system
from teaqueue.core.declaring import Declared, Option
from teaqueue.core.kinds import DURATION, RATE, SWITCH, Duration, Kind, MustBe, as_text, whole_number
from teaqueue.core.options import MAX_SLOTS, read_tags
from teaqueue.core.resources import LOAD, SIZE, SLOT_VARIABLE, Load, SlotVariable
from teaqueue.engine.settings import Settings
from teaqueue.errors import Refused, Say
from teaqueue.net.finding import DEFAULT_PORT

if TYPE_CHECKING:
    from teaqueue.client.feeding.plan import Admission
    from teaqueue.client.slot_values import SlotValues

MAX_BATCH = 100_000


def _read_slots(value: object) -> tuple[int, int]:
    """The fewest and the most. Only text has a limit, since a Python caller's slots may be mere tasks."""
    if not isinstance(value, str):
        if isinstance(value, int) and value >= 0:
            return value, value
        raise MustBe("a whole number, or 0 for one for each core")
    if match := re.fullmatch(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?", value):
        fewest, most = int(match[1]), int(match[2] or match[1])
        if fewest <= (most or fewest) <= MAX_SLOTS:
            return fewest, most
    raise Refused(
        f"{value!r:.80} is not a number of slots. Write it like 4 or 2..8, up to {MAX_SLOTS:,}, or 0 for one per core."
    )


class ServerOptions(Settings):
    """The flags of teaqueue-server."""

    listen: Option[str, str | None] = Option(
        Kind("ADDR", as_text), None, "The address to listen on.  [default: 127.0.0.1]"
    )
    port: Option[int, int | None] = Option(
        whole_number(0, 65535), None, f"[default: {DEFAULT_PORT}, or any free one]"
    )
    public: Option[bool, bool] = Option(SWITCH, False, "Listen on all addresses, and print how to join.")

    def check(self) -> None:
        super().check()
        if self.public and self.listen:
            raise Refused("--public listens on all addresses. Use it or --listen, not both.")

    @property
    def settings(self) -> Settings:
        return Settings.of({name: getattr(self, name) for name in Settings.declared()}, self._given)

    @property
    def listen_address(self) -> str:
        return "" if self.public else "127.0.0.1" if self.listen is None else self.listen


class ClientOptions(Declared):
    """What every client takes, whether it runs programs or Python handlers."""

    jobs: Option[int, tuple[int, int]] = Option(
        Kind("N|MIN..MAX", _read_slots, "{0[0]}..{0[1]}".format),
        (1, 1),
        "Lines to run at once. 0 is one per core.  [default: 1]",
        short="-j",
    )
    json: Option[bool, bool] = Option(
        SWITCH, False, "Lines are JSON: {key} is that key's value, and a handler gets the line parsed."
    )
    slot_var: Option[str, SlotVariable | None] = Option(
        SLOT_VARIABLE,
        None,
        "Give each slot a value of this variable: from the list, from the list that it holds, or else from 0.",
    )
    has: Option[str | Sequence[str], tuple[str, ...]] = Option(
        Kind("A,B,...", read_tags, ",".join), (), "What this client has, for lines with needs=A,B."
    )
    memfree: Option[str | int, int | None] = Option(
        SIZE, None, "Start no line while the host or cgroup has less memory free, like 4G."
    )
    load: Option[str | float, Load | None] = Option(
        LOAD, None, "Start no line while the load is N or more. 80% is of the cores."
    )

    @property
    def slots(self) -> tuple[int, int]:
        """The fewest and the most, on this host."""
        fewest, most = sorted(number or system.usable_cores() for number in self.jobs)
        return fewest, most

    def slot_values(self) -> SlotValues | None:
        """This and `gate` look at this host and may refuse, so a launcher calls neither."""
        if self.slot_var is None:
            return None
        from teaqueue.client.slot_values import SlotValues

        return SlotValues(self.slot_var)

    def gate(self, say: Say) -> Admission | None:
        if not (self.memfree or self.load):
            return None
        from teaqueue.client.gate.gate import gate_for

        return gate_for(self.memfree, self.load, say)


class ProgramOptions(ClientOptions):
    """The flags of teaqueue-client, which `run` has too and the launchers pass on."""

    min_rate: Option[str | float, float | None] = Option(
        RATE, None, "With -j MIN..MAX: use as many slots as this rate needs."
    )
    shell: Option[bool, bool] = Option(
        SWITCH, False, "WORKER is bash code, in which lines stay text. With no WORKER, each line is code."
    )
    call: Option[str, str | None] = Option(
        Kind("MODULE:FUNCTION", as_text),
        None,
        "Call this Python function for each line, in place of WORKER, and print what it returns.",
    )
    max_args: Option[int, int] = Option(
        whole_number(0, MAX_BATCH),
        1,
        "Give one process up to N lines. 0 picks the number. A batch that fails is run again in halves.  [default: 1]",
        short="-n",
    )
    stream: Option[bool, bool] = Option(
        SWITCH,
        False,
        "One long-lived worker per slot, which prints each line back when done: alone, or as line<TAB>result.",
    )
    split: Option[bool, bool] = Option(
        SWITCH, False, "Split each line into words, with no shell, and append them."
    )
    literal: Option[bool, bool] = Option(SWITCH, False, "Leave {} in ARGS as it is.")
    out: Option[str, str | None] = Option(
        Kind("TEMPLATE", as_text),
        None,
        "Each line's result is this file, like 'out/{.}.mp4'. It is what the worker writes to {out}, or else its "
        "stdout, and appears only when it is whole.",
    )
    keep_order: Option[bool, bool] = Option(
        SWITCH, False, "Print each run's stdout whole, in the order of the lines.", short="-k"
    )
    tag: Option[bool, bool] = Option(
        SWITCH, False, "Start each line of output with the queue line and a tab."
    )
    group: Option[bool, bool] = Option(SWITCH, False, "Print each run's output in one piece.")
    capture: Option[bool, bool] = Option(
        SWITCH, False, "Keep the last 1 MiB of each run's output, for history --output."
    )
    grace: Option[Duration, float] = Option(
        DURATION, 0.0, "How long SIGTERM lets running lines finish.  [default: 0]"
    )
    exit_when_done: Option[bool, bool] = Option(
        SWITCH, False, "Leave when the queue is drained, or after 5 minutes with no server."
    )

    def check(self) -> None:
        super().check()
        if (self.jobs[0] != self.jobs[1]) != bool(self.min_rate):
            raise Refused("-j MIN..MAX and --min-rate go together, like -j 2..8 --min-rate 10/s.")
        if self.call is not None:
            self._check_call()
        if self.stream and (self.split or self.group):
            raise Refused(
                "a --stream worker reads many lines, so --split and --group do not apply. Leave them out."
            )
        if self.max_args != 1 and self.stream:
            raise Refused(
                "a --stream worker reads as many lines as it likes, so -n does not apply. Leave it out."
            )
        if self.stream and (self.keep_order or self.tag or self.out is not None):
            raise Refused(
                "a --stream worker reads many lines, so -k, --tag and --out do not apply. "
                "Have it print line<TAB>result, and use --results FILE, which keeps each with its line and in order."
            )
        if self.max_args != 1 and (self.tag or self.out is not None):
            raise Refused(
                "the output of a batch belongs to no one line, so --tag and --out do not go with -n. Leave one out."
            )
        if self.split and self.shell:
            raise Refused("--split runs no shell, and --shell does. Use one of them.")
        if self.split and self.max_args != 1:
            raise Refused("--split makes one command of each line, so -n does not apply. Leave it out.")

    def _check_call(self) -> None:
        if self.keep_order:
            raise Refused(
                "-k does not go with --call. Keep the values with --results FILE, "
                "and teaqueue results prints them in order."
            )
        if self.max_args == 0:
            raise Refused("--call cannot pick the size of a batch. Give -n a number, like -n 32.")
        for name in ("shell", "stream", "split", "literal", "group", "capture", "out", "tag"):
            if self.was_given(name):
                raise Refused(f"--call runs a Python function, so --{name} does not apply. Leave it out.")
