"""--out: which file is a line's result, and which files it may not be."""

import contextlib
import os
import re
import stat
from collections.abc import Sequence

from teaqueue.client.commands.recipe import Recipe
from teaqueue.core.columns import PLAIN, Layout
from teaqueue.core.line_values import BadLine, Values
from teaqueue.core.placeholders import SLOT, WHOLE, find_placeholders, has_line
from teaqueue.core.text import printable
from teaqueue.errors import Refused

_LONGEST_PATH = 4096  # Of any system.
_EXAMPLE = "'out/{.}.mp4'"


class OutTemplate:
    def __init__(self, template: str, layout: Layout | None, as_json: bool) -> None:
        """Refuses what does not fit these columns. With None, they are not known yet."""
        (self._found,) = find_placeholders([template], layout, as_json)
        placeholders = [each.placeholder for each in self._found]
        if any(each.suffix == SLOT for each in placeholders):
            raise Refused("with {%} in --out, a line that runs again would get another file. Leave it out.")
        if template.endswith("/") or not (has_line([self._found]) or (layout is None and "{" in template)):
            raise Refused(
                f"--out names a file for each line, so it needs a placeholder and a file's name, like {_EXAMPLE}. "
                "For all output in one file, use -k and > FILE, or --results FILE."
            )
        self._template = template
        self._layout = layout or PLAIN
        self._values = Values([WHOLE, *placeholders], self._layout, as_json)
        # A template that starts with a placeholder names none, and leaves the folder to the line.
        self.folder = template[: template.rfind("/", 0, self._found[0].start if self._found else 0) + 1]

    def refuse_as_argument(self, words: Sequence[str]) -> None:
        """For a worker with no {out}. A lone placeholder may be just a name."""
        is_lone = len(self._found) == 1 and self._found[0][:2] == (0, len(self._template))
        as_a_word = rf"""(?<![^\s=<>'"]){re.escape(self._template)}(?![^\s;|&)'"])"""
        if not is_lone and any(re.search(as_a_word, word) for word in words):
            raise Refused(
                f"the worker names {printable(self._template, 200)}, and --out would put its stdout there. If the "
                "worker writes that file, write {out} in its place. If it reads it, give --out another name."
            )

    def name_for(self, line: bytes) -> str:
        """Raises BadLine."""
        columns, name, at = self._values.of([line], 0), "", len(self.folder)
        for start, end, placeholder in self._found:
            name += self._template[at:start] + os.fsdecode(columns[placeholder][0])
            at = end
        name += self._template[at:]
        if os.path.basename(name) in ("", os.curdir, os.pardir):
            raise BadLine(
                f"--out makes {printable(self.folder + name, 200)} of it, which is no name for a file"
            )
        if len(name) > _LONGEST_PATH:
            raise BadLine(
                f"--out makes a name of {len(name):,} characters of it, which is too long for a file"
            )
        if not self.folder:
            return name
        inside = os.path.normpath(name.lstrip("/"))
        if inside.partition("/")[0] == os.pardir:
            raise BadLine(f"its .. leads out of {printable(self.folder, 200)}. Use {{/}} or {{/.}} in --out")
        return self.folder + inside

    def check_replacing(self, name: str, line: bytes, recipe: Recipe) -> None:
        """Raises BadLine if there is something by that name which the line must not replace."""
        try:
            found = os.lstat(name)
        except OSError:  # Writing it will tell the reason.
            return
        shown = printable(name, 200)
        if not (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)) or os.path.isdir(name):
            raise BadLine(f"its file {shown} would replace a folder or a device")
        if any(_is_replaced(os.fsdecode(path), name, found) for path in self._inputs(line, recipe)):
            raise BadLine(
                f"its file would replace its own input, {shown}. Give --out a folder, like {_EXAMPLE}"
            )

    def _inputs(self, line: bytes, recipe: Recipe) -> set[bytes]:
        """All that may name a file which the worker reads."""
        columns, arguments = self._values.of([line], 0), recipe.words_for(line)
        whole = [values[0] for placeholder, values in columns.items() if not placeholder.suffix]
        after_equals = [argument.partition(b"=")[2] for argument in arguments]
        return {*whole, *self._layout.split(line), *arguments, *after_equals} - {b""}


def _is_replaced(path: str, name: str, found: os.stat_result) -> bool:
    """Whether renaming a file to `name`, which `found` is about, changes what is at `path`."""
    for way in (path, os.path.realpath(path)):
        with contextlib.suppress(OSError):
            # Another hard link stays as it is. But one name has many spellings, also in letter case.
            if os.path.samestat(os.lstat(way), found) and (
                found.st_nlink == 1 or located(way).casefold() == located(name).casefold()
            ):
                return True
    return False


def located(name: str) -> str:
    """With no symlink in its folders, and relative if it is below the current one, which may be renamed."""
    folder, base = os.path.split(name)
    return os.path.join(os.path.realpath(folder), base).removeprefix(os.path.join(os.getcwd(), ""))


def clash(name: str, earlier: str) -> BadLine:
    return BadLine(
        f"{printable(name, 200)} is the file of an earlier line{earlier and ', '}{printable(earlier, 200)}. "
        "Make --out differ between them"
    )
