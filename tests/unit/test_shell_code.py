"""--shell, with the real bash: a line stays text wherever its placeholder stands."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from teaqueue.client.commands.command import Command, Style
from teaqueue.client.commands.shell_code import ShellCode
from teaqueue.core.columns import PLAIN, Layout
from teaqueue.core.line_values import BadLine, Values
from teaqueue.core.placeholders import Placeholder
from teaqueue.errors import Refused
from tests.support.folder import LONG

# Each prints <, the value of @ and >.
QUOTINGS = [
    "printf %s \\<@\\>",
    'printf %s "<@>"',
    "printf %s '<@>'",
    "printf %s $'\\x3c@\\x3e'",
    'printf %s "$(printf %s "<@>")"',
    "printf %s \"$(printf '%s' '<'@'>')\"",
    'printf %s "`printf %s "<@>"`"',
    'printf %s "<${unset:-@}>"',
    'x=@; printf %s "<$x>" # it\'s @',
    "f() { printf %s '<@>'; }; f other",
    'printf %s "$(case @ in (@) printf %s "<@>";; esac)"',
    "printf %s \"$(case a in b|c) ;; a) printf %s '<@>';; esac)\"",
    "[[ @ == @ && ( -n x@ ) ]] && printf %s '<'@'>'",
    "cat <(printf %s '<@>')",
    "a=(x '<@>'); printf %s \"${a[1]}\"",
    "for x in '<@>'; do printf %s \"$x\"; done",
    "x=$(cat <<< '<@>'); printf %s \"$x\"",
    'x=$(cat <<EOF\n<@>\nEOF\n); printf %s "$x"',
    "{ read -r skipped; x=$(cat); } <<-'EOF'\n\tit's $(touch ran) `touch ran` \\\n\t<@>\n\tEOF\nprintf %s \"$x\"",
]
# In these bash evaluates a value, so the line may fail instead.
EVALUATIONS = [
    "echo $((@ + 1)) $[@]",
    "((@ > 1))",
    "for ((i = @; i < 0; i++)); do break; done",
    "let x=@",
    "[[ @ -eq 1 ]]",
    "[[ -v @ ]]",
    "x=abc; echo ${x:@:1}",
    "a=(1); echo ${a[@ ]}",
    "a[@]=1",
    "a=([@]=1)",
    "n=@; echo $((n + 1))",
    "echo $(($(echo @)))",
    "echo @ | { read -r n; [[ $n -gt 1 ]]; }",
    "f() { echo $(($1)); }; f @",
    "declare -i n; n=@",
    "declare -a a=@",
    "n=@; echo ${!n}",
    "RANDOM=@",
    "n=@; a=(1); unset 'a[n]'",
    "n=@; trap 'echo $((n))' EXIT",
    "printf @ x",
    "x=@; [ $x ]",
    "echo >&@",
]
ATTACKS = [
    *(
        b"$(touch ran)",
        b"`touch ran`",
        b"a[$(touch ran)]",
        b"; touch ran;",
        b"($(touch ran))",
        b"<(touch ran)",
    ),
    *(
        b"-va[$(touch ran)]",
        b"-v a[$(>ran)]",
        b"'",
        b'"',
        b"\\",
        b" ",
        b"*",
        b"$",
        b"{}",
        b"EOF",
        b"/",
        b".",
        b"7",
    ),
]
lines = (
    st.lists(st.sampled_from(ATTACKS) | st.binary(max_size=4), min_size=1, max_size=5)
    .map(b"".join)
    .map(lambda line: line.replace(b"\0", b"").replace(b"\n", b""))
)
TABLE = Layout("\t", ("first", "name"), 2)
FORMS = {
    f"{{{name}{suffix}}}": Placeholder(field, suffix)
    for name, field in (("", None), ("2", 1), ("NAME", 1))
    for suffix in ("", ".", "/", "/.", "//")
} | {"{%}": Placeholder(None, "%")}


def run(code, *lines, layout=PLAIN, folder=None, **style):
    recipe = Command([code], Style(shell=True, **style)).recipe(layout)
    program, arguments = recipe.for_lines(lines, 0)
    options = {"cwd": folder, "stdin": subprocess.DEVNULL, "capture_output": True}
    return subprocess.run(arguments, executable=program, check=False, **options)


@settings(max_examples=3000 if LONG else 150)
@given(line=lines, form=st.sampled_from(sorted(FORMS)))
def test_any_bytes_stay_text_through_any_placeholder_in_any_quotes(tmp_path, line, form):
    row = b'x\t"%s"' % line.replace(b'"', b'""')
    line, layout = (line, PLAIN) if FORMS[form].field is None else (row, TABLE)
    ((value,),) = Values([FORMS[form]], layout, False).of([line], 0).values()
    code = "\n".join(QUOTINGS).replace("@", form)
    printed = run(code, line, layout=layout, folder=tmp_path)
    assert (printed.stdout, printed.stderr) == (b"<%s>" % value * len(QUOTINGS), b"")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("code", EVALUATIONS)
def test_no_line_runs_where_bash_evaluates_a_value(tmp_path, code):
    recipe = Command([code.replace("@", "{}")], Style(shell=True)).recipe(PLAIN)

    def attempt(line):
        try:
            program, arguments = recipe.for_lines([line], 0)
        except BadLine:
            return
        subprocess.run(arguments, executable=program, cwd=tmp_path, capture_output=True, check=False)
        assert not (tmp_path / "ran").exists()

    for attack in ATTACKS:
        attempt(attack)
    settings(max_examples=500 if LONG else 15)(given(lines)(attempt))()
    assert recipe.for_lines([b"1"], 0)


def test_numbers_and_the_slot_work_in_arithmetic():
    assert run("n={}; echo $(({} * 2)) $((n + {%}))", b"-21").stdout == b"-42 -20\n"
    assert run("echo $((1 + 2)) $(({%} - 1)) {}", b"$(x)").stdout == b"3 0 $(x)\n"


@pytest.mark.parametrize(
    "code",
    [
        "eval echo {}",
        "f={}; eval 'eval $f'",
        'f={}; eval "echo $f"',
        "nice bash -c 'echo {}'",
        'ssh box "ls $(dirname {})"',
        "trap 'rm {}' EXIT",
        "echo {} | sh",
        "source <(echo {})",
        "cat <<EOF | bash\necho {}\nEOF",
        "python3 - <<'EOF'\nprint('{}')\nEOF",
        "ssh box <<< {}",
        "awk '/{}/' file",
        "true && {} x",
        "A=1 command {}",
        "export {}",
        "read {}",
        "PS4={}",
        "x={}; echo ${x@P}",
        "echo ${{}}",
        "echo `echo \\\\{} {}`",
        "echo \"${x:-'{}'}\"",
        "cat <<{}",
        "echo 'open {}",
        "if {}",
        # A program that a variable names.
        'x={}; c=eval; $c "$x"',
        'run="nice sh -c"; $run {}',
        '"$BASH" -c {}',
        "${unset:-sh} -c {}",
        "for s in cat sh; do echo {} | $s; done",
        # Through groups and pipes.
        "echo {} | (sh)",
        "(echo {}) | sh",
        "if true; then\necho {}\nfi | sh",
        "{ sh; } <<< {}",
        "sh < <(echo {})",
        "echo {} | tee >(sh)",
        "while read -r x; do true; $x; done < <(echo {})",
        "echo {} | xargs -I@ sh -c 'ls @'",
        # Through other variables, and code that runs later.
        'x={}; y=x; eval "${!y}"',
        "x={}; declare -n r=x; eval $r",
        "set -- {}; for x; do eval $x; done",
        "printf -vx %s {}; eval $x",
        "x={}; trap '$x' EXIT",
        "export x={}; sh -c 'eval $x'",
        # Options that hide the code.
        "bash -c +x {}",
        "bash --rcfile a.sh -c {}",
        "flock job.sh -c {}",
        "sqlite3 db 'select {}'",
    ],
)
def test_what_cannot_be_made_safe_is_refused(code):
    with pytest.raises(Refused):
        Command([code], Style(shell=True)).recipe(PLAIN)


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ('echo "\\{}" \\{} "${}" ${} ${1:-x} {1..2}', "\\a b {} $a b $a b x 1 2"),
        ("sh -c 'echo \"$1\"' sh {}", "a b"),
        ('f={}; echo "${f/{}/x}" ${#f}', "x 3"),
        ("echo {} | awk '{ print $2 }' | sh -c 'cat'", "b"),
        ("again='sh -c $again'; true || $again; echo {}", "a b"),
        ("say=echo; $say -c {}", "-c a b"),
        ("x={}; trap 'echo \"$x\"' EXIT", "a b"),
        ("{ echo {}; }\necho : | sh", "a b"),
        ('while read -r x; do echo "$x"; done < <(echo {}); echo : | sh', "a b"),
        ("echo {} | xargs -I@ sh -c 'echo \"$1\"' sh @", "a b"),
        ("shopt -s extglob\n[[ {} == @(x|{}) ]] && echo yes", "yes"),
    ],
)
def test_the_rest_of_the_code_keeps_its_meaning(code, printed):
    assert run(code, b"a b").stdout == os.fsencode(f"{printed}\n")


def test_a_host_for_ssh_cannot_be_an_option():
    with pytest.raises(BadLine, match="starts with -"):
        Command(["ssh {} uptime > {}.txt"], Style(shell=True)).recipe(PLAIN).for_lines([b"-oX=y"], 0)


@pytest.mark.parametrize("words", [["ssh", "{}", "uptime"], ["ssh", "me@{}"], ["awk", "-v", "x={}", "1"]])
@pytest.mark.parametrize("shell", [False, True])
def test_the_second_line_of_a_batch_cannot_land_in_code(words, shell):
    Command(words, Style(shell=shell), looks_up=False)
    with pytest.raises(Refused, match="inside code"):
        Command(words, Style(shell=shell, max_args=2), looks_up=False)


def test_a_batch_repeats_arguments_and_refuses_other_places():
    code = 'printf [%s] {} "{.} {%}"; for f in {/}; do printf "<%s>" "$f"; done'
    assert run(code, b"a b.c", b"d/e", max_args=2).stdout == b"[a b.c][d/e][a b 1][d/e 1]<a b.c><e>"
    for code in ("cat {} > {}.out", "x={}", "cat <<< {}"):
        with pytest.raises(Refused, match="for f in"):
            run(code, b"a", max_args=0)


def test_values_are_appended_to_code_without_a_placeholder():
    sweep = Layout("\t", width=2, appends=True)
    for code in ("printf [%s]\n", "printf [%s] {}"):
        assert run(code, b"a b\t$c", layout=sweep).stdout == b"[a b][$c]"
        assert run(code, b"a\t1", b"b\t2", layout=sweep, max_args=2).stdout == b"[a][1][b][2]"
    with pytest.raises(Refused, match="inside code for ssh"):
        Command(["ssh"], Style(shell=True)).recipe(sweep)


@settings(max_examples=20_000 if LONG else 500)
@given(
    st.lists(
        st.sampled_from(
            [
                *"'\"`\\$(){}[]<>|&;#=\n a",
                "<<",
                "case ",
                " in ",
                "for ",
                " done",
                "{ ",
                "<(",
                ">(",
                "[[ ",
                "${",
                "$((",
            ]
        )
    )
)
def test_any_code_is_read_to_its_end_or_refused(pieces):
    try:
        assert isinstance(
            Command(["".join(pieces) + " {}"], Style(shell=True), False).recipe(PLAIN), ShellCode
        )
    except Refused as refusal:
        assert str(refusal)
