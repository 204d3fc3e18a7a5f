"""The worker as the user gave it. It becomes a recipe once the server has said what columns its lines have."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from teaqueue.client.commands.arguments import Arguments
from teaqueue.client.commands.lookup import find_program, which
from teaqueue.client.commands.recipe import Recipe
from teaqueue.core.columns import PLAIN, Layout
from teaqueue.core.fields import Fields
from teaqueue.core.placeholders import Found, find_placeholders
from teaqueue.core.text import shell_line
from teaqueue.errors import Refused

if TYPE_CHECKING:
    from teaqueue.client.commands.out_template import OutTemplate


class Style(Fields):
    """The flags that say how lines reach the worker."""

    split: bool = False
    literal: bool = False
    shell: bool = False
    json: bool = False
    stream: bool = False
    max_args: int = 1  # 0 leaves the number to us.
    out: str | None = None


class Command:
    def __init__(self, words: Sequence[str], style: Style, looks_up: bool = True) -> None:
        """Refuses what no queue could make right. Without `looks_up`, the worker will run on another host."""
        self.words = words
        self.style = style
        if not (words or style.split or (style.shell and not style.stream)):
            raise Refused(
                "name a worker, the program that is run for each line. If the lines are commands, add --shell."
            )
        if style.max_args != 1 and not words:
            raise Refused(
                "with no worker each line is a command of its own, so -n does not apply. Leave it out."
            )
        if style.shell and words and not "".join(words).strip():
            raise Refused("the code for --shell is empty. To run each line as code, give no worker at all.")
        self._program = ""
        uses_out = self.recipe(None).uses_out
        if (template := self.out_template(None)) and not uses_out:
            template.refuse_as_argument(words)
        if looks_up and style.shell:
            self._program = which("bash") or ""
            if not self._program:
                raise Refused("--shell needs bash, which is not on PATH. Install it.")
        elif looks_up and words:
            self._program = find_program(words[0])

    def recipe(self, layout: Layout | None) -> Recipe:
        """Refuses what does not fit these columns. With None, they are not known yet."""
        words, style, batches = self.words, self.style, self.style.max_args != 1
        if style.stream and layout:  # Its lines come on stdin, also those of `:::`.
            layout = Layout(layout.separator, layout.names, layout.width)
        if style.shell and words:
            from teaqueue.client.commands.shell_code import ShellCode

            code = " ".join(words)
            (found,) = self._placeholders([code], layout)
            try:
                shell_code = ShellCode(self._program, code, found, layout, style.json, batches)
            except RecursionError:
                raise Refused(
                    "the code is too long or too deeply nested to be checked. Put it in a script."
                ) from None
            if self._program:
                shell_code.check_syntax()
            return shell_code
        in_words = [[], *self._placeholders(words[1:], layout)]
        if not (style.split or style.shell):
            return Arguments(self._program, words, in_words, layout, style.json, batches)
        from teaqueue.client.commands.whole_lines import ShellLines, SplitLines

        if any(in_words):
            raise Refused(
                "--split appends the line's words, so {} has no place, nor has any other placeholder. "
                "Remove it, or add --literal."
            )
        return (SplitLines if style.split else ShellLines)(self._program, words, layout or PLAIN)

    def out_template(self, layout: Layout | None) -> "OutTemplate | None":
        if self.style.out is None:
            return None
        from teaqueue.client.commands.out_template import OutTemplate

        return OutTemplate(self.style.out, layout, self.style.json)

    def _placeholders(self, words: Sequence[str], layout: Layout | None) -> list[list[Found]]:
        # A stream worker gets no line as an argument, so the braces of `--stream awk '{}'` are awk's own.
        if self.style.literal or self.style.stream:
            return [[] for _ in words]
        return find_placeholders(words, layout, self.style.json, has_out=self.style.out is not None)

    @property
    def with_placeholder(self) -> str:
        """The worker as it would be typed to get its line as an argument."""
        if self.style.shell:
            code = " ".join(self.words)
            for argument in ('"$1"', '"${1}"', "$1", "${1}", '"$@"'):
                if argument in code:
                    return shell_line([code.replace(argument, "{}")])
            return shell_line([f"{code} {{}}"])
        takes_a_name_first = (
            len(self.words) == 3 and self.words[0].endswith("sh") and self.words[1].endswith("c")
        )
        return shell_line(self.words) + (" sh {}" if takes_a_name_first else " {}")
