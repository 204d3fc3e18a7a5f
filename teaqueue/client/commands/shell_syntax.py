"""Reading bash code, far enough to know how each placeholder is quoted and which command it belongs to.

A line only ever reaches bash as the value of a variable. So a mistake here can quote it wrongly, but bash never
parses it. shell_safety.py deals with the places where bash evaluates a value.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from teaqueue.client.commands.code_check import LINE
from teaqueue.core.placeholders import SLOT, Found, Placeholder
from teaqueue.errors import Refused

VARIABLE = "\1%s\2"  # Marks a variable's value in the text of a word.
OTHER_VALUE = "$"  # Marks any other expansion.
PIPE = "/dev/fd/"  # Starts the name that <(...) stands for.
BARE = '"%s"'

_END_OF_DOCUMENT = "TEAQUEUE_END_OF_DOCUMENT"
_OPENERS = ("{", "if", "while", "until", "for", "select")
_CLOSERS = ("}", "fi", "done")
_KEYWORDS = {*_OPENERS, *_CLOSERS, "then", "else", "elif", "do", "!", "time", "coproc"} - {"for", "select"}
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"[0-9]*(<<<|<<-|<<|&>>?|>>|>&|<&|<>|>\||[<>](?!\())")
_SEPARATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;&|\n]")
_TEST_OPERATOR = re.compile(r"[&|()\n]|[<>](?!\()")
_NAME = re.compile(r"[A-Za-z_]\w*|[0-9@*#?$!-]", re.ASCII)
_PARAMETER = re.compile(r"([#!]?)(\w+|[@*#?$!-])", re.ASCII)


@dataclass
class Hole:
    """Code that is to be replaced: by `form`, with a reference to the placeholder's value in it if there is one."""

    start: int
    end: int
    form: str
    placeholder: Placeholder | None = None


@dataclass
class Word:
    start: int
    end: int = 0
    text: str = ""  # Without its quotes, and with marks for what is not known yet.
    holes: list[Hole] = field(default_factory=list)  # Not those of a command inside it.
    is_split: bool = False  # It has an expansion outside quotes.

    @property
    def sole_placeholder(self) -> Placeholder | None:
        """The one that is all of this word, with no quotes."""
        is_sole = self.holes and (self.holes[0].start, self.holes[0].end) == (self.start, self.end)
        return self.holes[0].placeholder if is_sole and self.holes[0].form == BARE else None


@dataclass(eq=False)
class SimpleCommand:
    """Or a group, such as a loop or a subshell, which has members in place of words."""

    words: list[Word] = field(default_factory=list)
    inputs: list[Word] = field(default_factory=list)  # Here-documents and here-strings.
    piped_from: "SimpleCommand | None" = None
    group: "SimpleCommand | None" = None
    members: "list[SimpleCommand]" = field(default_factory=list)

    def starts_with(self, *texts: str) -> bool:
        return bool(self.words) and self.words[0].text in texts


class Script:
    def __init__(self, code: str, found: Sequence[Found]) -> None:
        self.holes: list[Hole] = []
        self.commands: list[SimpleCommand] = []
        self.list_items: list[Word] = []  # As in name=(a b).
        self.numbers: list[Word] = []  # Arithmetic, and descriptors.
        self.names: list[Word] = []  # Subscripts, and what ${!name} goes through.
        self.prompts: list[Word] = []  # What ${name@P} expands again.
        self.defaults: list[tuple[str, Word]] = []  # As in ${name:=word}.
        self._code = code
        self._found = {each.start: each for each in found}
        self._at, self._limit = 0, len(code)
        self._documents: list[tuple[Word, bool, SimpleCommand]] = []  # Those that start after this line.
        self._group: SimpleCommand | None = None  # The innermost that is open.
        self._current = SimpleCommand()  # The one whose words and redirections are being read.
        self._read_commands(is_nested=False)
        self.holes.sort(key=lambda hole: hole.start)

    def _take(self, text: str) -> bool:
        if is_there := self._code.startswith(text, self._at, self._limit):
            self._at += len(text)
        return is_there

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._code, self._at, self._limit):
            self._at = match.end()
        return match

    def _has_more(self) -> bool:
        return self._at < self._limit

    def _has_placeholder(self, start: int, end: int) -> bool:
        return any(start <= place < end for place in self._found)

    # Commands.

    def _begin_command(self, piped_from: SimpleCommand | None = None) -> None:
        self._current = SimpleCommand(piped_from=piped_from, group=self._group)
        self.commands.append(self._current)
        if self._group:
            self._group.members.append(self._current)

    def _read_commands(self, is_nested: bool, piped_from: SimpleCommand | None = None) -> SimpleCommand:
        """To the end, or if nested to the closing bracket. Returns them as a group."""
        outer = self._group, self._current
        self._group = group = SimpleCommand(piped_from=piped_from, group=self._group)
        self._begin_command()
        open_cases = 0
        while self._match(_BLANKS) and self._has_more():
            command = self._current
            if redirection := self._match(_REDIRECTION):
                self._read_redirection(redirection[1], command)
            elif separator := self._match(_SEPARATOR):
                if separator[0] == "\n":
                    self._read_documents()
                elif open_cases and separator[0].startswith((";;", ";&")):
                    open_cases -= not self._read_patterns()
                if command.words or command.members or separator[0] != "\n":
                    self._begin_command(command if separator[0] in ("|", "|&") else None)
            elif self._take("(("):
                self.numbers.append(self._read_expression("(", "))"))
                self._begin_command()
            elif self._take("("):
                self._read_subshell()
            elif self._take(")"):
                if is_nested:
                    break
            else:
                self._read_command_word(group)
                open_cases = max(0, open_cases + self._read_special_syntax())
        self._group, self._current = outer
        return group

    def _read_subshell(self) -> None:
        if self._current.words:  # They name a function, and its body follows.
            self._read_commands(is_nested=True)
            self._begin_command()
        else:
            outer, self._group = self._group, self._current
            self._current.members.append(self._read_commands(is_nested=True))
            self._group = outer

    def _read_command_word(self, outermost: SimpleCommand) -> None:
        word = self._read_word()
        keyword = "" if self._current.words else self._code[word.start : word.end]
        if keyword in _OPENERS:
            self._group = self._current
            self._begin_command()
        elif keyword in _CLOSERS and self._group and self._group is not outermost:
            self._current, self._group = self._group, self._group.group
        if keyword not in _KEYWORDS:
            self._current.words.append(word)

    def _read_special_syntax(self) -> int:
        """What follows the words so far, if that is no further argument. Returns how many cases it opens."""
        command, opened = self._current, 0
        if command.starts_with("[["):
            self._read_test(command)
        elif command.starts_with("case") and len(command.words) == 3:
            opened = self._read_patterns()
        elif command.starts_with("esac"):
            opened = -1
        elif not (command.starts_with("function") and len(command.words) == 2):
            return 0
        self._begin_command()
        return opened

    def _read_test(self, command: SimpleCommand) -> None:
        while self._match(_BLANKS) and self._has_more() and not self._take("]]"):
            if not (self._match(_TEST_OPERATOR) or self._take(";")):
                command.words.append(self._read_word())

    def _read_patterns(self) -> bool:
        """Those of a branch of `case`. False if the case ends instead."""
        while self._match(_BLANKS) and self._has_more() and not self._take(")"):
            if self._take("\n"):
                self._read_documents()
            elif not (self._match(_SEPARATOR) or self._take("(")):
                word = self._read_word()
                if self._code[word.start : word.end] == "esac":
                    return False
        return True

    def _read_redirection(self, operator: str, command: SimpleCommand) -> None:
        self._match(_BLANKS)
        if operator == "<" and self._take("<("):
            command.piped_from = self._read_commands(is_nested=True)
            return
        word = self._read_word()
        if operator in ("<<", "<<-"):
            if word.holes:
                raise Refused("a placeholder cannot mark the end of a here-document. Use a word such as EOF.")
            self._documents.append((word, operator == "<<-", command))
        elif operator == "<<<":
            command.inputs.append(word)
        elif operator in (">&", "<&"):  # Some versions of bash expand a file's name twice here.
            self.numbers.append(word)

    def _read_documents(self) -> None:
        documents, self._documents = self._documents, []
        for marker, skips_tabs, command in documents:
            written = self._code[marker.start : marker.end]
            name = re.sub(r"""\\(.)|['"]""", r"\1", written)
            last_line = re.compile(("(?m)^\t*" if skips_tabs else "(?m)^") + re.escape(name) + "$")
            limit, last = self._limit, last_line.search(self._code, self._at, self._limit)
            self._limit, body = last.start() if last else limit, Word(self._at)
            if name == written:
                self._read_quoted(body, closer=None)
            elif self._has_placeholder(self._at, self._limit):
                self._unquote_document(body)
                for start, end in [(marker.start, marker.end), *([last.span()] if last else [])]:
                    self.holes.append(Hole(start, end, _END_OF_DOCUMENT))
            command.inputs.append(body)
            self._at, self._limit = min(last.end() + 1, limit) if last else limit, limit

    def _unquote_document(self, body: Word) -> None:
        """No variable is expanded in a quoted one. So it becomes a plain one, with all else escaped."""
        while self._has_more():
            if not self._read_placeholder(body, "%s"):
                if (character := self._code[self._at]) in "\\$`":
                    self.holes.append(Hole(self._at, self._at + 1, "\\" + character))
                self._read_character(body)

    # Words.

    def _read_character(self, word: Word) -> None:
        word.text += self._code[self._at : self._at + 1]
        self._at += 1

    def _read_placeholder(self, word: Word, form: str, prefix: str = "") -> bool:
        """`prefix` is a character before it that would change the meaning of what replaces it."""
        found = self._found.get(self._at + len(prefix))
        if found is None or not self._code.startswith(prefix, self._at):
            return False
        hole = Hole(self._at, found.end, (prefix and "\\" + prefix) + form, found.placeholder)
        self.holes.append(hole)
        word.holes.append(hole)
        word.text += prefix + ("1" if found.placeholder.suffix == SLOT else LINE)
        self._at = found.end
        return True

    def _read_word(self) -> Word:
        word = Word(self._at)
        while self._has_more():
            if self._take("<("):
                word.text += PIPE
                self._read_substitution(word)
            elif self._take(">("):
                word.text += PIPE
                self._read_substitution(word, piped_from=self._current)
            elif (
                self._code[self._at] == "(" and self._at > word.start and self._code[self._at - 1] in "=?*+@!"
            ):
                self._read_list(word)
            elif self._code[self._at] in " \t\n;&|<>()" and (
                self._at > word.start or self._code[self._at] == "\n"
            ):
                break
            else:
                self._read_unquoted(word)
        word.end = self._at
        return word

    def _read_list(self, word: Word) -> None:
        """The items of an array, or the choices of an extended pattern."""
        is_array = self._code[self._at - 1] == "="
        self._at += 1
        while self._match(_BLANKS) and self._has_more() and not self._take(")"):
            if not self._match(_SEPARATOR):
                item = self._read_word()
                word.text += " " + item.text
                if is_array:
                    self.list_items.append(item)

    def _read_unquoted(self, word: Word) -> None:
        if self._take("$'"):
            self._read_single_quoted(word, "'\"%s\"$'", has_escapes=True)
        elif self._take("'"):
            self._read_single_quoted(word, "'\"%s\"'", has_escapes=False)
        elif self._take('"'):
            self._read_quoted(word, '"')
        elif self._take("\\"):
            if not self._take("\n"):
                self._read_character(word)
        elif not (self._read_placeholder(word, BARE) or self._read_placeholder(word, BARE, "$")):
            if self._read_expansion(word, is_quoted=False):
                word.is_split = True
            else:
                self._read_character(word)

    def _read_single_quoted(self, word: Word, form: str, has_escapes: bool) -> None:
        while self._has_more() and not self._take("'"):
            if (has_escapes and self._take("\\")) or not self._read_placeholder(word, form):
                self._read_character(word)

    def _read_quoted(self, word: Word, closer: str | None) -> None:
        while self._has_more() and not (closer and self._take(closer)):
            self._read_quoted_piece(word)

    def _read_quoted_piece(self, word: Word) -> None:
        if not any(self._read_placeholder(word, "%s", prefix) for prefix in ("", "$", "\\")) and (
            self._take("\\") or not self._read_expansion(word, is_quoted=True)
        ):
            self._read_character(word)

    # Expansions.

    def _read_expansion(self, word: Word, is_quoted: bool) -> bool:
        if self._take("$(("):
            self.numbers.append(self._read_expression("(", "))", word))
        elif self._take("$["):
            self.numbers.append(self._read_expression("[", "]", word))
        elif self._take("$("):
            self._read_substitution(word)
        elif self._take("`"):
            self._read_backquoted(word)
        elif self._take("${"):
            self._read_parameter(word, is_quoted)
        elif self._take("$"):
            word.text += VARIABLE % name[0] if (name := self._match(_NAME)) else "$"
        else:
            return False
        return True

    def _read_substitution(
        self, word: Word, is_nested: bool = True, piped_from: SimpleCommand | None = None
    ) -> None:
        """What a command prints may be anything that it was given, other than through a file."""
        first = len(self.commands)
        self._read_commands(is_nested, piped_from)
        given = "".join(
            each.text for command in self.commands[first:] for each in command.words + command.inputs
        )
        word.text += "".join(re.findall(f"{LINE}|{VARIABLE % '.*?'}", given)) + OTHER_VALUE

    def _read_backquoted(self, word: Word) -> None:
        start, limit = self._at, self._limit
        self._match(re.compile(r"(?s)(?:[^`\\]|\\.)*"))
        end = self._at
        if "\\" in self._code[start:end] and self._has_placeholder(start, end):
            raise Refused(
                "a placeholder cannot be quoted between backquotes with a backslash. Write $(...) instead."
            )
        self._at, self._limit = start, end
        self._read_substitution(word, is_nested=False)
        self._at, self._limit = end + 1, limit

    def _read_expression(self, opener: str, closer: str, within: Word | None = None) -> Word:
        expression, depth = Word(self._at), 0
        while self._has_more() and (depth > 0 or not self._take(closer)):
            if self._at not in self._found:
                depth += (self._code[self._at] == opener) - (self._code[self._at] == closer[0])
            if depth < 0:  # Not arithmetic after all, but a subshell in brackets.
                raise Refused("(( starts arithmetic. For a subshell, put a space between the brackets.")
            self._read_quoted_piece(expression)
        if within:
            within.holes += expression.holes
            within.text += "1"
        return expression

    def _read_parameter(self, word: Word, is_quoted: bool) -> None:
        if self._at in self._found:
            raise Refused("a placeholder cannot name a variable, since bash could run a part of the name.")
        parameter = self._match(_PARAMETER)
        value = Word(self._at, text=VARIABLE % parameter[2] if parameter else OTHER_VALUE)
        if parameter and parameter[1] == "!":
            self.names.append(value)
            word.text += VARIABLE % "@"  # It may lead to any variable, so also to one that has the line.
        if self._take("["):
            self.names.append(self._read_expression("[", "]", word))
        if self._take("@P"):
            self.prompts.append(value)
        word.text += "1" if parameter and parameter[1] == "#" else value.text
        if self._match(re.compile(r":(?![-=?+])")):
            self.numbers.append(self._read_expression("{", "}", word))
            return
        operand, assigns = Word(self._at), self._take(":=") or self._take("=")
        while self._has_more() and not self._take("}"):
            start = self._at
            self._read_unquoted(operand)
            is_single = self._code.startswith(("'", "$'"), start)
            if is_quoted and is_single and self._has_placeholder(start, self._at):
                raise Refused('inside "${...}", single quotes are not always quotes. Remove those around {}.')
        word.holes += operand.holes
        word.text += operand.text
        if parameter and assigns:
            self.defaults.append((parameter[2], operand))
