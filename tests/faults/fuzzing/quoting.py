"""A placeholder under any nesting of bash's quotes and substitutions, run by the real bash.

The input only picks from the forms below, so the code can do nothing but print.
"""

import subprocess

from teaqueue.client.commands.shell_code import ShellCode
from teaqueue.core.columns import PLAIN
from teaqueue.core.line_values import BadLine
from teaqueue.core.placeholders import find_placeholders
from teaqueue.errors import Refused
from tests.faults.fuzzing.common import refusing, scratch

LINE = b"""a  'b' "c" \\ \\n * $HOME $(echo ran) `echo ran` ; # ) } E0 %s"""
# Each is a word whose value is the line.
INNERMOST = ["{}", '"{}"', "'{}'", "$'{}'", "\"\"{}''", '"${unset:-{}}"', '"`printf %s {}`"']
# Each has the value of the word that takes the place of @. N is the depth.
AROUND = [
    '"$(printf %s @)"',
    '"$(printf %s @ # it\'s {} )\n)"',
    '"$(cat <<< @)"',
    '"$(cat <(printf %s @))"',
    '"$( (printf %s @) )"',
    '"$({ printf %s @; } | cat)"',
    '"$(x=@; printf %s "$x")"',
    '"$(a=(")" @); printf %s "${a[1]}")"',
    '"$(for x in @; do printf %s "$x"; done)"',
    '"$(case a in b|\\)) ;; a) printf %s @;; esac)"',
    '"$(case {} in (*) printf %s @; esac)"',
    '"$(if [[ ( -n {} ) && a < b ]]; then printf %s @; fi)"',
    '"$(fN() { printf %s @; }; fN other)"',
    '"$(function fN { printf %s "$1"; }; fN @)"',
    "\"$(: \\' \"\\\"\" '\"' $'\\'' $((1 << 2)) a#b $#; printf %s \\\n@)\"",
    "\"$(: <<'EN'\n' \" ) $( {}\nEN\nprintf %s @)\"",
    '"$(cat <<EN\n$(printf %s @)\nEN\n)"',
    '"${unset:-$(printf %s @)}"',
    '${unset:-"$(printf %s @)"}',
]


def check(data):
    word = INNERMOST[data[0] % len(INNERMOST) if data else 0]
    for depth, choice in enumerate(data[1:6]):
        word = AROUND[choice % len(AROUND)].replace("N", str(depth)).replace("@", word)
    code = f"printf '<%s>' {word}"
    with refusing(Refused, BadLine):
        recipe = ShellCode("bash", code, find_placeholders([code], PLAIN, False)[0], PLAIN, False, False)
        if (
            _printed(["bash", "--norc", "-c", code.replace("{}", "x")]) == b"<x>"
        ):  # Or this bash cannot nest it.
            assert _printed(recipe.for_lines([LINE], 0)[1]) == b"<%s>" % LINE, code


def _printed(words):
    options = {"cwd": scratch(""), "stdin": subprocess.DEVNULL, "capture_output": True}
    return subprocess.run(words, check=False, **options).stdout


SEEDS = [bytes([number, number, number * 7]) for number in range(len(AROUND))]
