"""Recognising a script that expects its line as an argument. It is asked only about one that left stdin unread."""

import contextlib
import os
import re
from collections.abc import Sequence

from teaqueue.client.commands.lookup import which

_SCRIPT_BYTES = 256 * 1024
_SHELLS = r"(?:ba|da|z|k|mk|a)?sh"
INTERPRETERS = rf"{_SHELLS}|(?:python|pypy|perl|ruby|php)[\d.]*|node|nodejs|Rscript|julia"
_IN_OTHER_LANGUAGES = (
    r"\bargv\[1\]|\bargv\[1:\]|process\.argv(?:\[2\]|\.slice\(2\))|"
    r"\bARGV\[0\]|\bARGV\.first|\bARGS\[1\]|commandArgs\("
)
# Where $1 is not the script's own: in comments, in single quotes as for awk, after a backslash, and in functions.
_SHELL_TEXT = r"""(?s)\\.|("(?:[^"\\]|\\.)*")|'[^']*'|(?<!\S)#[^\n]*"""
_SHELL_FUNCTION = (
    r"(?ms)^([ \t]*)(?:function\s+[\w:-]+(?:\s*\(\))?|[\w:-]+\s*\(\))\s*\{(?:[^\n]*;\s*\}|.*?^\1\})"
)


def _shell_uses_it(code: str) -> bool:
    code = re.sub(_SHELL_TEXT, lambda match: re.sub(r"\\.", "", match[1] or ""), code)
    own = re.sub(_SHELL_FUNCTION, "", code)
    if re.search(r"\bset\s+--", own):
        return False
    # A script that reads its line may still pass on what options it is given.
    passes_all_on = re.search(r"\$\{?[@*]", own) and not re.search(r"\b(?:read|cat|stdin)\b", code)
    return bool(passes_all_on or re.search(r"\$1|\$\{1(?![0-9]|:?[-+=])", own))


def uses_missing_argument(words: Sequence[str], is_shell_code: bool) -> bool:
    """Whether the worker is a script that uses its first argument, and is given none."""
    if is_shell_code:
        return _shell_uses_it(" ".join(words))
    *before, last = words
    interpreter = next(
        (word for word in map(os.path.basename, before) if re.fullmatch(INTERPRETERS, word)), ""
    )
    if before and not (interpreter and re.fullmatch(rf"-.*|(?:.*/)?{re.escape(interpreter)}", before[-1])):
        return False
    code = last
    if not (before and re.fullmatch(r"-[a-z]*c", before[-1])):
        code = _text_of(last if before or "/" in last else which(last) or last)
    if not interpreter and code.startswith("#!"):
        interpreter = "sh" if re.search(rf"\b{_SHELLS}\b", code.partition("\n")[0]) else "another"
    if re.fullmatch(_SHELLS, interpreter or "sh"):
        return _shell_uses_it(code)
    return bool(re.search(_IN_OTHER_LANGUAGES, re.sub(r"(?m)^\s*(?:#|//).*", "", code)))


def _text_of(path: str) -> str:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        if b"\0" not in (content := file.read(_SCRIPT_BYTES)):
            return os.fsdecode(content)
    return ""
