"""Which lines of a file are no work: comments, a table's header and empty rows, and the queue's own files."""

from typing import TYPE_CHECKING, Protocol

from teaqueue.core.columns import Layout, Rules
from teaqueue.core.joined import join_lines
from teaqueue.core.lines import has_options, split_lines, text_of

if TYPE_CHECKING:
    from teaqueue.core.header import Found
    from teaqueue.core.table import Table


class OwnFiles(Protocol):
    def may_be_in(self, data: bytes) -> bool: ...

    def include(self, text: bytes) -> bool: ...


class Sieve:
    """For one version of a file, which it is shown from the top, in runs of whole lines."""

    def __init__(self, name: str, rules: Rules, own_files: OwnFiles | None = None) -> None:
        self.comments = 0
        self.first_own_file: bytes | None = None
        self.rules = rules
        self._own_files = own_files
        self._table: Table | None = None
        if rules.has_header or rules.separator:
            from teaqueue.core import table

            self._table = table.Table(name, rules)

    @property
    def found(self) -> "Found | None":
        """The header."""
        return self._table.found if self._table else None

    @property
    def layout(self) -> Layout:
        names = self.found.header.names if self.found else ()
        separator = self._table.separator if self._table else None
        is_spaced = bool(self.found and self.found.is_spaced)
        return Layout(separator, names, len(names) or None, self.rules.skips_comments, spaced=is_spaced)

    def sift(self, data: bytes, start: int) -> bytes:
        """These lines, of which the first is at position `start`, with those that are no work made blank."""
        has_comments = self.rules.skips_comments and b"#" in data
        own_files = self._own_files if self._own_files and self._own_files.may_be_in(data) else None
        if not (has_comments or own_files or self._table):
            return data
        lines = split_lines(data, self.rules.trims)
        texts = list(map(text_of, lines)) if has_options(data) else lines

        def blank(indexes: list[int]) -> None:
            for index in indexes:
                lines[index] = texts[index] = b""

        if has_comments:
            blank(comments := [index for index, text in enumerate(texts) if text.startswith(b"#")])
            self.comments += len(comments)
        if own_files:
            own = [index for index, text in enumerate(texts) if own_files.include(text)]
            self.first_own_file = self.first_own_file or next((texts[index] for index in own), None)
            blank(own)
        if self._table:
            blank(self._table.other_rows(texts, start))
        return join_lines(lines)
