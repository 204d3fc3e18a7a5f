"""Knowing which arguments a program would run as code. In the words given here, LINE marks where a line goes."""

import os
import re
from collections.abc import Iterator, Sequence

from teaqueue.core.text import printable
from teaqueue.errors import Refused

LINE = "\0"  # No argument can have it.

_SHELLS = ("sh", "bash", "rbash", "dash", "zsh", "ksh", "mksh", "ash", "yash", "csh", "tcsh", "fish")
_VERSIONED = ("python", "pypy", "perl", "ruby", "lua", "php")  # As in python3.11.
# Programs that run an argument as code, and the option after which it comes.
_CODE_OPTIONS = {
    (*_SHELLS, "su", "runuser", "flock", "script", "pwsh", "nu"): r"-[a-zA-Z]*c[a-zA-Z]*|--?[Cc]ommand",
    ("python", "pypy", "psql"): r"-[a-zA-Z]*c",
    ("perl", "ruby", "lua", "Rscript", "R", "julia", "osascript"): r"-[a-zA-Z]*[eE]|--eval",
    ("mysql", "mariadb", "sed"): r"-[a-zA-Z]*e|--execute|--expression",
    ("node", "nodejs", "bun", "deno"): r"-[ep]+|--eval|--print|eval",
    ("php",): r"-r",
    ("env",): r"-S|--split-string",
}
_CODE_FIRST = ("awk", "gawk", "mawk", "nawk", "sed")  # Their first argument that is no option is the program.
_CODE_THROUGHOUT = ("eval", "watch", "parallel")  # They join their arguments and give them to a shell.
_CODE_ON_STDIN = (*_SHELLS, *_VERSIONED, "node", "nodejs", "R", "julia", "source", ".", "at", "batch")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_DATABASES = ("psql", "mysql", "mariadb", "sqlite3")
_OPTIONS_WITH_VALUE = ("-v", "-F", "-o", "-O", "+o", "+O", "-separator")
_OPTIONS_WITH_SCRIPT = ("--rcfile", "--init-file", "-r", "--require", "--import")  # It is not the main one.
_SSH_OPTION_WITH_VALUE = r"-[^BbcDEeFIiJLlmOoPpQRSWw]*[BbcDEeFIiJLlmOoPpQRSWw]"

# Programs that start another, by how many operands come before it. Numbers and assignments are not counted.
_WRAPPER_NAMES = {
    0: "nice ionice chrt env timeout gtimeout sudo doas nohup time stdbuf setsid xargs command exec builtin "
    "busybox unbuffer chronic caffeinate strace ltrace valgrind numactl prlimit unshare nsenter runuser "
    "setpriv sshpass srun mpirun mpiexec systemd-run xvfb-run fakeroot firejail npx uvx",
    1: "flock taskset chroot gosu uv poetry pipenv pipx pdm hatch pixi conda mamba micromamba bundle perf",
    2: "docker podman singularity apptainer kubectl direnv",
}
_WRAPPERS = {name: operands for operands, names in _WRAPPER_NAMES.items() for name in names.split()}


def _without_version(program: str) -> str:
    return name if (name := program.rstrip("0123456789.")) in _VERSIONED else program


def _operands(words: Sequence[str]) -> list[str]:
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not re.fullmatch(r"(?s)-.*|\+[a-zA-Z]+", word) and before not in _OPTIONS_WITH_VALUE
    ]


def _starts_a_script(before: str, word: str) -> bool:
    """What follows are that script's own options."""
    is_script = re.search(r"\.(?:py|sh|pl|rb|js|php|R|lua|jl)$", word) and before not in _OPTIONS_WITH_SCRIPT
    return bool(is_script) or word == "-m"


def _programs(words: Sequence[str]) -> list[int]:
    """Where programs are named: first, and after a wrapper."""
    found = {0} if words else set()
    for start in range(len(words)):
        if start in found:
            found.update(_started_by(words, start))
    return sorted(found)


def _started_by(words: Sequence[str], start: int) -> Iterator[int]:
    """Where the program at `start` may name another. A word that may be an option's value counts too."""
    program = os.path.basename(words[start])
    if program == "find":
        yield from (index for index in range(start + 2, len(words)) if words[index - 1] in _FIND_ACTIONS)
    if (operands := _WRAPPERS.get(program)) is None:
        return
    for index in range(start + 1, len(words)):
        before, word = words[index - 1], words[index]
        if re.fullmatch(r"-.*|\w+=.*|[\d.]+[smhd]?", word, re.DOTALL):
            continue
        yield index
        may_be_value = re.fullmatch(r"-\w+|--[\w-]+", before) or LINE in word
        if os.path.basename(word) in _WRAPPERS or (not may_be_value and (operands := operands - 1) < 0):
            return


def _ssh_host(arguments: Sequence[str]) -> int:
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if re.fullmatch(_SSH_OPTION_WITH_VALUE, arguments[index]) else 1
    return index


def _code_among(program: str, words: Sequence[str]) -> Sequence[str]:
    """Those of a program's arguments that it would run as code."""
    if program in _CODE_THROUGHOUT:
        return words
    if program == "ssh":
        host = _ssh_host(words)
        options = " ".join(words[:host])
        return [*re.findall(r"(?is)-\w*o ?(?:\w*command.*|\w*\0)", options), *words[host + 1 :]]
    if program == "sqlite3":
        return _operands(words)[1:]
    code = []
    for programs, option in _CODE_OPTIONS.items():
        if _without_version(program) in programs:
            for index, word in enumerate(words):
                if re.fullmatch(option, word):
                    code += _operands(words[index + 1 :])[:1]
                elif re.match(rf"(?s)(?:{option}).", word):
                    code.append(word)
                elif program != "flock" and _starts_a_script(words[index - 1] if index else "", word):
                    break
    if not code and program in _CODE_FIRST and "-f" not in words:
        return _operands(words)[:1]
    return code


def _calls(words: Sequence[str]) -> Iterator[tuple[int, str, Sequence[str]]]:
    """Each program's place, name and arguments."""
    for index in _programs(words):
        yield index, os.path.basename(words[index]), words[index + 1 :]


def programs_in(words: Sequence[str]) -> list[str]:
    return [program for _, program, _ in _calls(words)]


def code_in(words: Sequence[str]) -> list[str]:
    return [code for _, program, arguments in _calls(words) for code in _code_among(program, arguments)]


def line_as_code(program: str) -> Refused:
    return Refused(
        f"{{}} is inside code for {printable(program, 80)}, where a line could run as a command. Pass it as an "
        """argument, like sh -c 'gzip "$1"' sh {}, or write shell code as --shell 'gzip {}'. """
        "Use --literal if the braces are part of the code."
    )


def _runner_of_line(words: Sequence[str]) -> str | None:
    for _, program, arguments in _calls(words):
        if any(LINE in word for word in arguments) and LINE in "".join(_code_among(program, arguments)):
            return program
    return None


def refuse_line_as_code(words: Sequence[str]) -> None:
    if program := _runner_of_line(words):
        raise line_as_code(program)


def code_for_shells(words: Sequence[str]) -> Iterator[str]:
    for _, program, arguments in _calls(words):
        if program == "trap":
            yield from _operands(arguments)[:1]
        elif program in _SHELLS:
            yield from _code_among(program, arguments)


def _as_xargs_fills_in(arguments: Sequence[str]) -> list[str]:
    """With the line on its stdin."""
    if marker := re.search(r"(?m)^(?:-I\n?|-i|--replace=)(.+)", "\n".join(arguments)):
        return [word.replace(marker[1], LINE) for word in arguments]
    return [*arguments, LINE]


def reader_of_code(words: Sequence[str]) -> str | None:
    """The program that would run its stdin as code, if there is one."""
    for _, program, arguments in _calls(words):
        if program == "ssh":
            remote = " ".join(arguments[_ssh_host(arguments) + 1 :]).split()
            if not remote or reader_of_code(remote):
                return program
        elif program == "xargs":
            if runner := _runner_of_line([program, *_as_xargs_fills_in(arguments)]):
                return runner
        elif program in _DATABASES or _without_version(program) in _CODE_ON_STDIN:
            script = _operands(arguments)[:1]
            names_stdin = script in ([], ["/dev/stdin"]) or {"-", "-s"} & {*arguments[:2]}
            if (names_stdin or program in _DATABASES) and not _code_among(program, arguments):
                return program
    return None


def hosts_from_line(words: Sequence[str]) -> list[int]:
    """The places of hosts for ssh that start with the line. Each of their values must pass `check_host`."""
    places = [index + 1 + _ssh_host(rest) for index, program, rest in _calls(words) if program == "ssh"]
    return [place for place in places if place < len(words) and words[place].startswith(LINE)]
