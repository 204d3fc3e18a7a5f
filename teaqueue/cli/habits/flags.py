"""Flags of xargs and GNU parallel that teaqueue does not have, each with the way to do it here."""

from teaqueue.errors import Refused

_WAYS = {
    "-m -X --xargs": "To give a process as many lines as fit, use -n0 and a placeholder: teaqueue run -n0 CMD {}",
    "-I -i --replace": "Leave it out. The placeholder is always {}: teaqueue run CMD {}",
    "-P --max-procs": "Use -j: teaqueue run -j4 CMD {}",
    "-L -l --max-lines": "Use -n: teaqueue run -n2 CMD {}",
    "-N --max-replace-args": "-n2 gives {} two lines, and --shell ': {}; CMD' passes none. For {1} and {2}, "
    "make columns of the lines: paste - - | teaqueue run --colsep tab CMD {1} {2}",
    "-a --arg-file": "Give the file as stdin, which leaves it as it is: teaqueue run CMD {} < FILE",
    "--link --xapply": "To pair lists, make them columns: paste FILE FILE | teaqueue run --colsep tab CMD {1} {2}",
    "--plus --rpl": "Let bash cut the line, or skip it as in '[[ {1} < {2} ]] || exit 0; …': "
    """teaqueue run --shell 'f={}; CMD "${f%%.*}"'""",
    "--tagstring --tag-string --ctag": "--tag puts the line before each line of its output. For another tag: "
    r"""teaqueue run --shell 'CMD {} | while IFS= read -r out; do printf "%s\t%s\n" {/} "$out"; done'""",
    "--line-buffer --linebuffer --lb -u --ungroup --latest-line --ll": "Leave it out. Output is passed on as it "
    "comes, in whole lines, unless you add --group.",
    "--files": "Name a file for each line: teaqueue run --out '{/}.out' CMD {}",
    "--joblog": "A queue file has a log of every run, with its time and exit code: "
    "teaqueue run -q FILE --no-rewrite CMD {}; teaqueue history -q FILE",
    "--bar --eta --progress": "Leave it out. A terminal shows a bar, with the time that is left.",
    "--halt --halt-on-error": "To stop at the first failure: teaqueue run --halt-after 1 CMD {}",
    "--delay": "Limit the starts. For a delay of 0.2: teaqueue run --rate 5/s CMD {}",
    "--csv": "Columns always have CSV's quoting: teaqueue run --colsep , CMD {1}",
    "--tty --open-tty -o": "Workers have no terminal. For a program that needs one, use xargs -o.",
    "-r --no-run-if-empty": "Leave it out. Blank lines are skipped, and an empty list runs nothing.",
    "-d --delimiter": r"Items end with a newline, or NUL with -0. Convert others: tr , '\n' | teaqueue run CMD {}",
    "-S --sshlogin --sshloginfile --slf": "To start clients on other hosts, see: teaqueue launch ssh --help",
    "--pipe --pipepart --pipe-part": "With no placeholder, a batch of lines is the worker's stdin, without the "
    "blank ones: teaqueue run -n 1000 CMD",
    "--quote": "Leave it out. No shell sees the worker's words, so they need no quoting.",
}
WAYS = {flag: way for flags, way in _WAYS.items() for flag in flags.split()}


def way_instead_of(flag: str) -> str | None:
    return f"there is no {flag} here. {WAYS[flag]}" if flag in WAYS else None


def value_for_a_switch(flag: str, value: str) -> Refused:
    """GNU parallel's flag of this name takes a value, which here is taken for the worker."""
    if flag == "--header":
        advice = f"Leave out the '{value}'. After :::, leave out --header and the names too, and write {{1}}, {{2}}…"
    else:
        advice = f"It strips both ends of a line. Leave out the '{value}', or to strip nothing, --trim too."
    return Refused(f"{flag} takes no value here, so '{value}' would be the worker. {advice}")
