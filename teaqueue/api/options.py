"""The options of servers and clients, beyond the engine's own settings."""

from __future__ import annotations

import re

from teaqueue import system
from teaqueue.core.declaring import Declared, Option
from teaqueue.core.kinds import DURATION, RATE, SWITCH, Duration, Kind, MustBe, as_text, whole_number
from teaqueue.engine.settings import Settings
from teaqueue.errors import Refused
from teaqueue.net.finding import DEFAULT_PORT

MAX_SLOTS = 4096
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
        f"{value!r} is not a number of slots. Write it like 4 or 2..8, up to {MAX_SLOTS}, or 0 for one per core."
    )


def _read_variable(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name := as_text(value)):
        raise Refused(f"{name!r} is not the name of a variable. Write it like CUDA_VISIBLE_DEVICES.")
    return name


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

    @property
    def slots(self) -> tuple[int, int]:
        """The fewest and the most, on this host."""
        fewest, most = sorted(number or system.usable_cores() for number in self.jobs)
        return fewest, most


class ProgramOptions(ClientOptions):
    """The flags of teaqueue-client, which `run` has too and the launchers pass on."""

    min_rate: Option[str | float, float | None] = Option(
        RATE, None, "With -j MIN..MAX: use as many slots as this rate needs."
    )
    shell: Option[bool, bool] = Option(
        SWITCH, False, "WORKER is bash code, in which lines stay text. With no WORKER, each line is code."
    )
    max_args: Option[int, int] = Option(
        whole_number(0, MAX_BATCH),
        1,
        "Give one process up to N lines. 0 picks the number. A batch that fails is run again in halves.  [default: 1]",
        short="-n",
    )
    stream: Option[bool, bool] = Option(
        SWITCH, False, "One long-lived worker per slot, which prints each line back when done."
    )
    split: Option[bool, bool] = Option(
        SWITCH, False, "Split each line into words, with no shell, and append them."
    )
    literal: Option[bool, bool] = Option(SWITCH, False, "Leave {} in ARGS as it is.")
    group: Option[bool, bool] = Option(SWITCH, False, "Print each run's output in one piece.")
    capture: Option[bool, bool] = Option(
        SWITCH, False, "Keep the last 1 MiB of each run's output, for history --output."
    )
    slot_var: Option[str, str | None] = Option(
        Kind("NAME", _read_variable), None, "Also put the slot's number in this variable."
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
        if self.stream and (self.split or self.group):
            raise Refused(
                "a --stream worker reads many lines, so --split and --group do not apply. Leave them out."
            )
        if self.max_args != 1 and self.stream:
            raise Refused(
                "a --stream worker reads as many lines as it likes, so -n does not apply. Leave it out."
            )
        if self.split and self.shell:
            raise Refused("--split runs no shell, and --shell does. Use one of them.")
        if self.split and self.max_args != 1:
            raise Refused("--split makes one command of each line, so -n does not apply. Leave it out.")
