"""Arguments that were quoted for a shell to read, as GNU parallel has one do. Here the worker gets them as they are.

Some programs do take such arguments, so only what can hardly be meant for the worker is refused.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from teaqueue.client.commands.code_check import code_in, programs_in
from teaqueue.client.commands.lookup import which
from teaqueue.client.commands.shell_hints import BUILTINS, is_exported_function
from teaqueue.core.text import printable
from teaqueue.errors import Refused, Say

_TAKE_OPERATORS = r"g?find|fd|fdfind|expr|tmux|screen|ssh|watch|parallel|xargs"
_COMPARE = r"test|\["
_TAKE_PATTERNS = r"\w*grep|rg|ag|sed|[gmn]?awk|tr|cut|paste|column|printf|[jy]q|git|locate|unzip|tar"
_EXPAND_NOTHING = r"cp|mv|rm|ln|ls|cat|wc|du|chmod|chown|rsync|gzip"

_PLACEHOLDER = r"(?<!\$)\{[\w./-]*\}"
_SURE_REDIRECT = r"[\d&]?>>? ?/dev/null|\d?>&\d"
_REDIRECT = r"(?:[\d&]?>>?|<)(?!=|-?[\d.]+$)[^<>]*"


class _Finding(NamedTuple):
    word: str
    is_sure: bool


def _is_command(word: str) -> bool:
    return word in BUILTINS or is_exported_function(word) or bool(which(word))


def _findings(words: Sequence[str]) -> Iterator[_Finding]:
    programs, code = programs_in(words), code_in(words)

    def runs(names: str) -> bool:
        return any(re.fullmatch(names, program) for program in programs)

    if runs(_TAKE_OPERATORS):
        return
    follows_line = False  # Patterns and separators mostly come before the line, and operators after it.
    for before, word, after in zip(words, words[1:], [*words[2:], ""], strict=False):
        has_line, may_be_value = bool(re.search(_PLACEHOLDER, word)), before.startswith("-")
        is_sure: bool | None = None  # None while nothing points to a shell.
        if word in code:
            pass
        elif word in (";", "|", "&&", "||"):
            if _is_command(after):
                is_sure = (follows_line and not may_be_value) or (len(word) == 2 and not runs(_TAKE_PATTERNS))
        elif re.fullmatch(_SURE_REDIRECT, word):
            is_sure = follows_line or not runs(_TAKE_PATTERNS)
        elif re.fullmatch(_REDIRECT, word):
            has_target = bool(after) or not word.endswith(("<", ">"))
            if has_target and not runs(_COMPARE) and (follows_line or has_line or not may_be_value):
                is_sure = follows_line and word != "<" and (has_line or not may_be_value)
        elif any(name in os.environ for name in re.findall(r"\$\{?(\w+)", word)):
            is_sure = bool(re.fullmatch(r'"[^"]*"', word)) and not runs(_TAKE_PATTERNS)
        elif re.fullmatch(r"(?s)'.+'", word) or (has_line and "$(" in word):
            is_sure = False
        elif has_line and "*" in word and not (word.startswith("-") or before.startswith("--")):
            is_sure = runs(_EXPAND_NOTHING) and ":" not in word
        if is_sure or (is_sure is not None and not runs(_TAKE_PATTERNS)):
            yield _Finding(word, is_sure)
        follows_line |= has_line


def check_shell_words(words: Sequence[str], say: Say) -> None:
    if not (finding := max(_findings(words), key=lambda each: each.is_sure, default=None)):
        return
    fact = f"no shell reads the worker's words, so {printable(finding.word, 80)} is an argument just as it stands."
    way = "To have bash read them, add --shell before the worker."
    if finding.is_sure:
        raise Refused(
            f"{fact} {way} If it is meant for the worker, quote it inside the code, "
            """as in --shell "echo {} '>' x", or add --literal if you need no placeholder."""
        )
    say("info", f"N{fact[1:]} {way}")
