"""Which lines a request is about."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from stringzilla import contains

from teaqueue.core.joined import unjoin_lines
from teaqueue.core.lines import BOM, MARKER, given_id, key_of, split_options, text_of
from teaqueue.core.marks import Mark
from teaqueue.core.search import Search, key_digest
from teaqueue.core.sheet import Chunk, Sheet
from teaqueue.core.text import decode
from teaqueue.errors import Refused
from teaqueue.protocol.requests import Choice
from teaqueue.storage.queue_file import QueueFile

_MATCH_SECONDS = 1.0
_MOST_REPEATS = 100_000


def _unrolled_size(pattern: str) -> int:
    """About how large it becomes, since compiling writes out each repeat, with no timeout."""
    sizes, last = [0], 0  # Of each open group, and of what a count would repeat.
    for token in re.findall(r"\\.|\{[0-9]{1,12}|.", pattern, re.DOTALL):
        if token == "(":
            sizes.append(0)
        elif token[0] == "{" and token[1:]:
            sizes[-1] += (last := last * max(1, int(token[1:])))
        else:
            last = sizes.pop() if token == ")" and sizes[1:] else 1
            sizes[-1] += last
    return sum(sizes)


def _compile(pattern: str) -> Callable[[str], object]:
    import regex  # Unlike re, it can give up, so a pattern that backtracks cannot freeze the server.

    if _unrolled_size(pattern) > len(pattern) + _MOST_REPEATS:
        raise Refused(f"--match asks for over {_MOST_REPEATS:,} repeats. Simplify the pattern.")
    try:
        compiled = regex.compile(pattern)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise Refused(f"--match is not a regular expression: {error}.") from None

    def search(text: str) -> object:
        try:
            return compiled.search(text, timeout=_MATCH_SECONDS)
        except TimeoutError:
            raise Refused("--match took over a second on one line. Simplify the pattern.") from None

    return search


def may_have_text(data: bytes, text: bytes) -> bool:
    """As a line's whole text, or a row's last column. A short one is also a part of very many others."""
    starts = [b"\n", b"\t"] + [BOM] * (BOM[:1] in data)
    ends = [b"\n", MARKER] + [b"\r"] * (b"\r" in data)
    closed = b"\n%b\n" % data
    return any(contains(closed, start + text + end) for start in starts for end in ends)


class Selection:
    """A line is chosen by its text, its id or a pattern. `search` and `meta` narrow the choice.

    With a `digest`, the one text is only the start of the key that has that digest.
    """

    def __init__(
        self,
        choice: Choice,
        meta: Mapping[str, object] | None = None,
        search: str | None = None,
        digest: str | None = None,
    ) -> None:
        self._texts = set(unjoin_lines(choice.body))
        self._is_exact = choice.exact
        self._ids = set(map(str, choice.ids))
        self._meta = meta or {}
        self._search = Search(search or "")
        self._digest = digest
        self._pattern = None if choice.match is None else _compile(choice.match)
        self.is_given = bool(self._texts or self._ids or self._pattern or choice.all)
        self._is_choosy = bool(self._texts or self._ids or self._pattern)
        self.only_key = next(iter(self._texts)) if self._is_exact and len(self._texts) == 1 else None
        # Bytes of which a chosen line must contain one, so that most chunks need no closer look.
        signs = [*map(text_of, self._texts), *(line_id.encode(errors="replace") for line_id in self._ids)]
        is_simple = all(re.fullmatch(r"[\w@%+=:,./-]+", line_id, re.ASCII) for line_id in self._ids)
        self._signs = signs if is_simple and not self._pattern and len(signs) <= 8 and all(signs) else []

    @property
    def is_everything(self) -> bool:
        return not (self._is_choosy or self._meta or self._search)

    @property
    def is_quick(self) -> bool:
        return bool(self._signs)

    @property
    def can_skim(self) -> bool:
        """Whether `may_be_in` can rule anything out."""
        return bool(self._signs or self._search)

    def require(self) -> "Selection":
        if not self.is_given:
            raise Refused("say which lines: LINE, --id, --match or --all.")
        return self

    def may_be_in(self, data: bytes, is_padded: bool = False) -> bool:
        """For lines, or rows that end in one. With `is_padded`, they may have spaces that are yet to be trimmed."""
        present = [sign for sign in self._signs if contains(data, sign)]
        if present and not (is_padded or self._ids or self._digest):
            present = [text for text in present if may_have_text(data, text)]
        if self._signs and not present:
            return False
        return self._search.may_be_in(data)

    def indexes(self, lines: list[bytes]) -> list[int]:
        if self.is_everything:
            return list(range(len(lines)))
        if not self.may_be_in(b"\n".join(lines)):
            return []
        return [index for index in self.with_a_sign(lines) if self._has(lines[index])]

    def with_a_sign(self, rows: list[bytes]) -> Sequence[int]:
        """The indexes of those that may hold a chosen line."""
        if not self._signs:
            return range(len(rows))
        return sorted(
            {index for sign in self._signs for index, row in enumerate(rows) if contains(row, sign)}
        )

    def _has(self, line: bytes) -> bool:
        if self._search and not self._search.finds(line):
            return False
        if self._digest:
            return key_digest(key_of(line)) == self._digest
        if self._is_exact:
            return key_of(line) in self._texts
        text, line_id, options = split_options(line)
        if any(options.meta.get(key) != value for key, value in self._meta.items()):
            return False
        if (
            not self._is_choosy
            or text in self._texts
            or key_of(line) in self._texts
            or not self._ids.isdisjoint((line_id, given_id(line_id)))
        ):
            return True
        return bool(self._pattern and self._pattern(decode(text)))

    def filter(self, lines: list[bytes]) -> list[bytes]:
        return lines if self.is_everything else [lines[index] for index in self.indexes(lines)]

    def find(self, file: QueueFile, marks: Iterable[Mark]) -> dict[int, bytes]:
        chunks = Skimmed(file, file.sheet, self).chunks(marks)
        return {
            positions[index]: lines[index] for positions, lines in chunks for index in self.indexes(lines)
        }

    def each(self, sheet: Sheet, marks: Iterable[Mark]) -> Iterator[tuple[int, bytes]]:
        for positions, lines in sheet.chunks(marks):
            yield from ((positions[index], lines[index]) for index in self.indexes(lines))


class Skimmed:
    """A file's lines, less the blocks that cannot have a chosen one. Searching bytes is quicker than splitting them."""

    def __init__(self, file: QueueFile, sheet: Sheet, selection: Selection) -> None:
        self._file = file
        self._sheet = sheet
        self._selection = selection
        self._spans = list(file.spans()) if selection.can_skim else None
        self._is_likely: dict[int, bool] = {}  # By the block's offset.

    def chunks(self, marks: Iterable[Mark]) -> Iterator[Chunk]:
        """Like those of a sheet, with an empty one for each block that is left out."""
        sheet = self._sheet
        if self._spans is None:
            yield from sheet.chunks(marks)
            return
        for mark in marks:
            for block, start, stop in self._spans if sheet.totals[mark] else ():
                if sheet.marks.find(mark, start, stop) < 0:
                    continue
                if block.offset not in self._is_likely:
                    self._is_likely[block.offset] = block.too_long or self._selection.may_be_in(
                        self._file.data(block), sheet.trim
                    )
                yield next(sheet.chunks([mark], start)) if self._is_likely[block.offset] else ((), [])
