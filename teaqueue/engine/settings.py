"""How a queue is served. Each setting is also a flag of the server, and a keyword of `work`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from teaqueue.core.columns import Header, Rules
from teaqueue.core.declaring import Declared, Option
from teaqueue.core.kinds import DURATION, RATE, SWITCH, Duration, Kind, MustBe, as_text, whole_number
from teaqueue.errors import Refused


def _read_path(value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise MustBe("a path")
    return os.fsdecode(value)


def _read_separator(value: object) -> str:
    """Empty for none. A backslash before a sign is dropped, since GNU parallel needs one there."""
    text = {"tab": "\t", "\\t": "\t", "none": ""}.get(given := as_text(value), given)
    if len(text) == 2 and text[0] == "\\" and not text[1].isalnum():
        text = text[1]
    if len(text) > 1 or text in ('"', "\n", "\r", "\0"):
        raise MustBe("one character (no pattern), `tab` or `none`")
    return text


def _read_exit_codes(value: object) -> tuple[int, ...]:
    words = list(map(as_text, value)) if isinstance(value, list | tuple | set) else as_text(value).split(",")
    words = list(map(str.strip, words))
    if not all(
        word.isascii() and word.isdigit() and len(word) <= 4 and 0 < int(word) < 256 for word in words
    ):
        raise MustBe("exit codes from 1 to 255, such as 2 or 64,65")
    return tuple(sorted(set(map(int, words))))


class Settings(Declared):
    done: Option[str | os.PathLike[str], str | None] = Option(
        Kind("FILE", _read_path), None, "The log of finished lines. Remembered.  [default: done.txt]"
    )
    results: Option[str | os.PathLike[str], str | None] = Option(
        Kind("FILE", _read_path),
        None,
        "Keep each line's output as a row of JSON in this file, for teaqueue results. Remembered until all is done.",
    )
    header: Option[bool, bool] = Option(
        SWITCH,
        False,
        "The first row names the columns: {name}. The file is never rewritten. Remembered.",
        is_kept=True,
    )
    colsep: Option[str, str] = Option(
        Kind("SEP", _read_separator),
        "",
        "Split lines into {1}, {2}… at this character, or tab, or none. Remembered.",
        is_kept=True,
    )
    comments: Option[bool, bool] = Option(
        SWITCH, False, "Skip lines that start with #, and leave them in the file. Remembered.", is_kept=True
    )
    resume: Option[bool, bool] = Option(
        SWITCH, False, "Skip what the last run of this pipeline, or another command on this table, has done."
    )
    unique: Option[bool, bool] = Option(
        SWITCH, False, "Run each distinct line once, ever.", is_remembered=True
    )
    trim: Option[bool, bool] = Option(
        SWITCH, False, "Strip spaces from both ends of each line.", is_remembered=True
    )
    no_rewrite: Option[bool, bool] = Option(
        SWITCH, False, "Never rewrite the queue file.", is_remembered=True
    )
    no_history: Option[bool, bool] = Option(SWITCH, False, "Keep no history.tsv.", is_remembered=True)
    forget: Option[bool, bool] = Option(
        SWITCH, False, "For an endless queue: rewrite now and then, and empty done.txt.", is_remembered=True
    )
    exit_when_done: Option[bool, bool] = Option(
        SWITCH, False, "Exit when nothing is waiting, delayed or running."
    )
    retries: Option[int, int] = Option(whole_number(0), 0, "Further tries for a line that fails.")
    backoff: Option[Duration, float] = Option(
        DURATION, 1.0, "The wait before a retry. It doubles, up to 1h.  [default: 1s]"
    )
    no_retry_on: Option[int | str | Sequence[int], tuple[int, ...]] = Option(
        Kind("CODE,...", _read_exit_codes, lambda codes: ",".join(map(str, codes))),
        (),
        "These exit codes fail a line for good, until teaqueue retry.",
    )
    timeout: Option[Duration, float | None] = Option(DURATION, None, "End and fail a line that runs longer.")
    rate: Option[str | float, float | None] = Option(
        RATE, None, "The most starts, over all clients, such as 10/s."
    )
    at_once: Option[int, int | None] = Option(
        whole_number(1), None, "The most lines that run at once, over all clients."
    )
    per: Option[str, str | None] = Option(
        Kind("TEMPLATE", as_text),
        None,
        "--at-once and --rate hold for each value of this, such as {host}, {//} or a column.",
    )
    overlap: Option[bool, bool] = Option(SWITCH, False, "Let copies of one line run at once.")
    halt_after: Option[int, int | None] = Option(whole_number(1), None, "Stop after this many failed lines.")
    lost_after: Option[Duration, float] = Option(
        DURATION, 30.0, "The silence after which a client's lines go to others.  [default: 30s]"
    )
    value_lists: Option[int, int] = Option(
        whole_number(0), 0, "The lines are combinations of so many ::: lists.", is_kept=True, is_internal=True
    )
    is_script: Option[bool, bool] = Option(
        SWITCH, False, "The lines are shell code, which has comments.", is_remembered=True, is_internal=True
    )
    has_json_lines: Option[bool, bool] = Option(
        SWITCH, False, "The lines are those of `map`.", is_internal=True
    )
    is_endless: Option[bool, bool] = Option(
        SWITCH,
        False,
        "An application's queue, whose failed lines a restart does not rerun.",
        is_internal=True,
    )
    takes_over: Option[bool, bool] = Option(
        SWITCH,
        False,
        "This process was a client of the last server, and goes on with its run.",
        is_internal=True,
    )
    command: Option[str, str | None] = Option(
        Kind("", as_text), None, "What this process runs for each line.", is_internal=True
    )

    def completed(self, kept: Mapping[str, Any]) -> Settings:
        """With what earlier servers were given and this one was not, and with what --header implies."""
        settings = self.replaced(
            **{name: kept[name] for name in KEPT if name in kept and not self.was_given(name)}
        )
        settings = settings.replaced(no_rewrite=settings.no_rewrite or settings.header)
        settings.check()
        return settings

    def rules(self, known: Header | None = None, is_fixed: bool = False) -> Rules:
        return Rules(
            has_header=self.header,
            separator=self.colsep or None,
            skips_comments=self.comments or self.is_script,
            trims=self.trim,
            known=known,
            is_fixed=is_fixed,
            allows_new_header=self.resume,
        )

    def check(self) -> None:
        super().check()
        if self.forget and self.unique:
            raise Refused("--unique needs the done.txt that --forget empties. Use one or the other.")
        if self.value_lists and (self.header or self.colsep):
            raise Refused("each ::: is a column already: {1}, {2}… Leave out --header and --colsep.")
        if self.trim and (self.header or self.colsep):
            raise Refused(
                "--trim would strip empty fields off a table's rows. Leave it out, "
                "or if this is no table, add --no-header --colsep none."
            )
        if self.forget and self.header:
            raise Refused("--forget rewrites the queue, and a table is never rewritten. Leave it out.")
        if self.forget and self.no_rewrite:
            raise Refused(
                "--forget works by rewriting the queue, which --no-rewrite forbids. Use one or the other."
            )
        if self.per is not None and not (self.at_once or self.rate):
            raise Refused(
                "--per needs a limit to hold for each value. Add --at-once N or --rate, such as 2/s."
            )
        if self.lost_after < 0.5:
            raise Refused("--lost-after must be at least 0.5s.")


# What the verbs must know to count lines as the last server did, when none is running.
REMEMBERED = tuple(name for name, option in Settings.declared().items() if option.is_remembered)
KEPT = tuple(name for name, option in Settings.declared().items() if option.is_kept)
