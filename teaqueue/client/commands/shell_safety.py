"""The places where bash evaluates the value of a variable, so that quoting alone does not keep a line text.

Where it would always be code, the command is refused. In arithmetic, it must be a whole number. Where it may
reach arithmetic or a variable's name by some other way, it must have nothing that bash could expand: the
value a[$(cmd)] runs cmd there.
"""

import itertools
import os
import re
from collections.abc import Callable, Iterator, Sequence

from teaqueue.client.commands import code_check
from teaqueue.client.commands.code_check import LINE
from teaqueue.client.commands.recipe import check_host
from teaqueue.client.commands.shell_syntax import OTHER_VALUE, PIPE, VARIABLE, Script, SimpleCommand, Word
from teaqueue.core.line_values import BadLine, Columns
from teaqueue.core.placeholders import Placeholder
from teaqueue.errors import Refused

_ASSIGNMENT = re.compile(r"(?s)(\w*)(\[.*\])?\+?=(.*)")
_DECLARERS = ("declare", "typeset", "local", "readonly", "export")
# Built-ins that take code, or the names of variables.
_EVALUATORS = "trap alias unset read mapfile readarray getopts wait jobs compgen complete bind enable hash fc"
_VARIABLES_OF_CODE = ("PS4", "BASH_ENV", "ENV", "PROMPT_COMMAND", "BASH_ALIASES", "BASH_CMDS")
_VARIABLES_OF_NUMBERS = ("RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD", "BASHPID")
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
_EXPANDABLE = re.compile(rb"`|[<>]\(")


def arguments_of(command: SimpleCommand) -> list[Word]:
    """Its words from the program on."""
    words = command.words
    while words and (
        _ASSIGNMENT.fullmatch(words[0].text) or words[0].text in ("command", "builtin", "-p", "--")
    ):
        words = words[1:]
    return words


def assignments_of(command: SimpleCommand) -> list[Word]:
    arguments = arguments_of(command)
    declares = arguments and arguments[0].text in _DECLARERS
    candidates = command.words if declares else command.words[: len(command.words) - len(arguments)]
    return [word for word in candidates if _ASSIGNMENT.fullmatch(word.text)]


def _plain_values(script: Script) -> Iterator[tuple[str, str]]:
    """Names, with the texts that the code gives them."""
    for command in script.commands:
        for word in assignments_of(command):
            name, _, value = re.findall(_ASSIGNMENT, word.text)[0]
            yield name, value
        if command.starts_with("for", "select"):
            yield from ((command.words[1].text, word.text) for word in command.words[3:])


class Safety:
    """Making one raises Refused if the code cannot be made safe."""

    def __init__(self, script: Script, copies_of: Callable[[Word], int]) -> None:
        """`copies_of`: how many arguments a word becomes."""
        self._copies_of = copies_of
        self._numbers: set[Placeholder] = set()
        self._hosts: set[Placeholder] = set()
        self._evaluates = False
        self._carriers = {"@", "*", "_", "BASH_REMATCH", *map(str, range(1, 10))}  # They may hold the line.
        self._named_carriers: set[str] = set()
        # What else variables may hold, as far as that is known before the code runs.
        self._known = {name: {value} for name, value in (os.environ | {"BASH": "bash"}).items()}
        self._inner_code: set[str] = set()  # Each is judged once, since it may lead to itself.
        self._judge(script)

    def _judge(self, script: Script) -> None:
        for name, value in _plain_values(script):
            self._known.setdefault(name, set()).add(value)
        while fresh := set(self._assigned_the_line(script)) - self._carriers:
            self._carriers |= fresh
            self._named_carriers |= fresh
        for word in script.numbers:
            self._note_number(word)
        subscripts = [word for word in script.list_items if word.text.startswith("[")]
        self._evaluates |= any(
            not re.fullmatch(r"[0-9@*-]*", word.text) for word in script.names + subscripts
        )
        if any(LINE in self._text(word) for word in script.prompts):
            raise code_check.line_as_code("${...@P}")
        for command in script.commands:
            self._judge_assignments(command)
            self._judge_mentions(command)
            if arguments := [
                each for word in arguments_of(command) for each in [word] * self._copies_of(word)
            ]:
                for program in self._meanings_of(arguments[0]):
                    self._judge_program([*program, *arguments[1:]], command)
                    self._judge_built_in([*program, *arguments[1:]])

    def check(self, columns: Columns) -> None:
        """Raises BadLine."""
        for placeholder in self._numbers:
            if not all(re.fullmatch(rb"-?[0-9]+", value) for value in columns[placeholder]):
                raise BadLine("the code uses it as a number, and bash could run anything else as a command")
        for placeholder in self._hosts:
            for value in columns[placeholder]:
                check_host(value)
        for values in zip(*columns.values(), strict=True) if self._evaluates else ():
            # The code may put them together in any order.
            text = b"".join(values)
            if _EXPANDABLE.search(text) or (b"$" in text and re.search(rb"[({\[]", text)):
                raise BadLine(
                    "it looks like a command substitution, which bash could run where the code has arithmetic "
                    "or a subscript. Move that part into a script"
                )

    def _text(self, word: Word) -> str:
        return re.sub(
            VARIABLE % "(.*?)", lambda name: LINE if name[1] in self._carriers else OTHER_VALUE, word.text
        )

    def _meanings_of(self, program: Word) -> Iterator[list[Word]]:
        """The words that it may stand for, as "$SHELL" does for bash."""
        yield [program]
        if match := re.fullmatch(VARIABLE % r"(\w+)" + r"(?::?[-=](.*))?", program.text):
            for value in filter(str.strip, [*self._known.get(match[1], ()), match[2] or ""]):
                yield [Word(program.start, text=text) for text in value.split()]

    def _has_line(self, words: Sequence[Word]) -> bool:
        return any(LINE in self._text(word) for word in words)

    def _is_fed_the_line(self, command: SimpleCommand) -> bool:
        if self._has_line(command.inputs):
            return True
        if source := command.piped_from:
            return self._prints_the_line(source) or self._is_fed_the_line(source)
        return command.group is not None and self._is_fed_the_line(command.group)

    def _prints_the_line(self, command: SimpleCommand) -> bool:
        prints = command.starts_with("echo", "printf", "basename", "dirname", "yes")
        has_it = self._has_line(command.inputs) or (prints and self._has_line(command.words))
        return has_it or any(map(self._prints_the_line, command.members))

    def _assigned_the_line(self, script: Script) -> Iterator[str]:
        yield from (name for name, word in script.defaults if self._has_line([word]))
        for command in script.commands:
            makes_references = any(re.fullmatch(r"-\w*n\w*", word.text) for word in command.words)
            for word in assignments_of(command):
                if self._has_line([word]) or (
                    makes_references and word.text.partition("=")[2] in self._carriers
                ):
                    yield re.split(r"\W", word.text)[0]
            texts = [word.text for word in arguments_of(command)] or [""]
            if texts[0] in ("for", "select") and (len(texts) == 2 or self._has_line(command.words)):
                yield from texts[1:2]  # With no list, it goes through the arguments.
            elif texts[0] == "printf" and self._has_line(command.words):
                yield from re.findall(r"^printf -v ?(\w+)", " ".join(texts))
            elif texts[0] in ("read", "mapfile", "readarray") and self._is_fed_the_line(command):
                yield from [*texts[1:], "REPLY", "MAPFILE"]

    def _note_number(self, word: Word) -> None:
        self._numbers.update(hole.placeholder for hole in word.holes if hole.placeholder)
        self._evaluates |= bool(re.search(r"[A-Za-z_$\x01]", word.text))

    def _judge_assignments(self, command: SimpleCommand) -> None:
        for word in assignments_of(command):
            name, subscript, value = re.findall(_ASSIGNMENT, self._text(word))[0]
            if name in _VARIABLES_OF_CODE and LINE in value:
                raise code_check.line_as_code(name)
            self._evaluates |= name in _VARIABLES_OF_NUMBERS or not re.fullmatch(r"[][0-9]*", subscript)

    def _judge_mentions(self, command: SimpleCommand) -> None:
        """Of a variable with the line, in text that bash may read later, as in unset 'a[name]'."""
        for name, word in itertools.product(map(re.escape, self._named_carriers), command.words):
            self._evaluates |= bool(re.search(rf"(?s)(?:[\w$]\[|\(\().*\b{name}\b", word.text))
            if command.starts_with("eval") and re.search(rf"\$\{{?{name}\b", word.text):
                raise code_check.line_as_code("eval")

    def _judge_program(self, arguments: list[Word], command: SimpleCommand) -> None:
        texts = list(map(self._text, arguments))
        if LINE in texts[0] and ("/" not in texts[0] or arguments[0].is_split):
            raise Refused(
                "a placeholder stands where bash expects a command. To run each line as code, use --shell with "
                "no worker. To run the program that it names, write ./{} or env {}."
            )
        code_check.refuse_line_as_code(texts)
        piped = [text.startswith(PIPE) and LINE in text for text in texts]  # As in source <(echo {}).
        inputs = ["/dev/stdin" if is_piped else text for text, is_piped in zip(texts, piped, strict=True)]
        if (any(piped) or self._is_fed_the_line(command)) and (reader := code_check.reader_of_code(inputs)):
            raise code_check.line_as_code(reader)
        for code in code_check.code_for_shells(texts):  # It may use our variables.
            if code not in self._inner_code:
                self._inner_code.add(code)
                self._judge(Script(code, []))
        for place in code_check.hosts_from_line(texts):
            self._hosts.update(hole.placeholder for hole in arguments[place].holes[:1] if hole.placeholder)

    def _judge_built_in(self, arguments: list[Word]) -> None:
        program, *texts = map(self._text, arguments)
        words = arguments[1:]
        if program in _EVALUATORS.split() and self._has_line(words):
            raise code_check.line_as_code(program)
        if program in _DECLARERS:
            if any(LINE in text.partition("=")[0] for text in texts):
                raise code_check.line_as_code(program)
            # A value in brackets can become an array's items, and after -i or -n any later one is evaluated.
            has_options = any(text.startswith("-") for text in texts)
            self._evaluates |= has_options or (program != "export" and self._has_line(words))
        elif program == "let":
            for word in words:
                self._note_number(word)
        elif program == "printf":  # The line could be the option -v, with a name.
            self._evaluates |= (
                self._has_line(words[: 2 if texts[:1] == ["-v"] else 1]) and texts[0][0] in f"-{LINE}"
            )
        elif program in ("[[", "[", "test"):
            for before, word, after in zip(["", *texts], words, [*texts[1:], ""], strict=False):
                if program == "[[" and (before in _COMPARISONS or after in _COMPARISONS):
                    self._note_number(word)
                elif self._has_line([word]):
                    self._evaluates |= before == "-v" or (
                        program != "[[" and (LINE in before or word.is_split)
                    )
