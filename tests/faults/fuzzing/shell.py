"""The code of --shell. Bash only reads it here. `quoting` runs code."""

import os
import subprocess
import zlib

from teaqueue.client.commands.command import Command, Style
from teaqueue.client.commands.first_argument import uses_missing_argument
from teaqueue.client.commands.shell_loop import suits_a_loop
from teaqueue.client.commands.whole_lines import BASH
from teaqueue.core.columns import PLAIN, Layout, layout_of_values
from teaqueue.core.line_values import BadLine
from teaqueue.core.placeholders import find_placeholders
from teaqueue.errors import Refused
from tests.faults.fuzzing.common import refusing

LAYOUTS = [PLAIN, Layout(" ", ("a", "b"), 2), layout_of_values(2)]
LINES = [b"1 2", b"3 4"]
OTHER_LINES = [b"5 6", b"7 8"]


def check(data):
    mode, code = data[0] if data else 0, os.fsdecode(data[1:].replace(b"\0", b""))
    layout, count = LAYOUTS[mode % 3], mode // 3 % 2 + 1
    uses_missing_argument([code], is_shell_code=True)
    with refusing(Refused, BadLine):
        (found,) = find_placeholders([code], layout, as_json=False, has_out=count == 1)
        style = Style(shell=True, max_args=count, out="o/{}" if count == 1 else None)
        recipe = Command([code], style, looks_up=False).recipe(layout)
        recipe.words_for(LINES[0])
        arguments, others = (recipe.for_lines(lines[:count], 0, b"o")[1] for lines in (LINES, OTHER_LINES))
        written = arguments[len(BASH)]
        assert written == others[len(BASH)], "a line has got into the code"
        suits_a_loop(written)
        if not found and not layout.appends:
            assert written == os.fsencode(code), "code with no placeholder was changed"
        elif not layout.appends and len(code) < 200 and not zlib.crc32(data) % 8:
            _check_syntax_is_kept(code, found, written)


def _check_syntax_is_kept(code, found, written):
    for each in reversed(found):
        code = code[: each.start] + "%" + code[each.end :]
    assert _is_valid(written) or not _is_valid(os.fsencode(code)), written


def _is_valid(code):
    checked = subprocess.run(["bash", "--norc", "-n", "-c", "--", code], capture_output=True, check=False)
    return not (checked.returncode or checked.stderr)


SEEDS = [
    b"0gzip < {} > \"{.}.gz\" && echo '{/}' $'\\t{//}' \"$(basename {})\" `echo {%}` # {}",
    b"1case {a} in x|y) echo $(({2} + 1)) ${v:-{b}} ${v:1:2};; (*) [[ {1} -eq 1 ]];; esac",
    b"3for f in {}; do a=(1 {.}); n=$f; cat <(echo $n) | { read -r x; let x++; }; done",
    b"0cat <<-'E' >{out}\n\t$x {}\n\tE\nf() { ssh -o A=b {} sh -c 'echo ${!1}' ; }; declare -n r=x",
    b"2sudo -u me env A=1 find . -exec $SHELL -c 'trap \"echo\" 0' \\; | xargs -I@ python3 -c @",
]
WORDS = [
    *b"{} {.} {1} {out} $( ${ $(( )) $[ <( >( << <<- <<< >& ;; [[ ]] $' @P := \\\n".split(b" "),
    *(
        word + b" "
        for word in b"case in esac if fi for do done function eval let declare read printf".split()
    ),
    *(word + b" " for word in b"sh -c ssh xargs find -exec env sudo docker run trap source".split()),
]
STRETCH_BYTES = 20_000
