"""From a source's texts to the lines of a queue."""

from collections import Counter
from collections.abc import Iterator

from teaqueue.api.composing import compose_all
from teaqueue.cli.lists.sources import Source
from teaqueue.core.counting import subtract
from teaqueue.core.joined import join_lines, unjoin_lines
from teaqueue.core.lines import filled_lines, has_options
from teaqueue.core.sieve import Sieve
from teaqueue.engine.settings import Settings
from teaqueue.errors import Say, say_nothing

PATIENCE_SECONDS = 0.1  # For a read, and so for noticing that the run is over.


class Intake:
    def __init__(
        self, source: Source, settings: Settings, finished: Counter[bytes], say: Say = say_nothing
    ) -> None:
        """One copy of a line is left out for each time that it has `finished` in an earlier run."""
        self.source = source
        self.sieve = Sieve(source.name, settings.rules())
        self.skipped = 0
        self._settings = settings
        self._finished = finished
        self._count = 0
        self._say = say
        self._has_told_of_options = False

    def next_lines(self, patience: float = PATIENCE_SECONDS) -> bytes:
        return self._lines_for(self.source.read(patience))[0]

    def last_line(self) -> bytes:
        return self._lines_for(self.source.rest())[0]

    def work(self) -> Iterator[list[bytes]]:
        """All the lines that would run, in batches."""
        while not self.source.has_ended:
            yield filled_lines(self._lines_for(self.source.read(PATIENCE_SECONDS))[1])
        yield filled_lines(self._lines_for(self.source.rest())[1])

    def _lines_for(self, texts: list[bytes]) -> tuple[bytes, bytes]:
        """As the file is to have them, and as the server will see them."""
        if self._settings.trim:
            texts = list(map(bytes.strip, texts))
        lines = compose_all(texts, {})
        if not self._has_told_of_options and has_options(lines):
            self._has_told_of_options = True
            self._say(
                "warning",
                "In a list, #tq: is part of the line. For options, put the list in a file and name that with -q.",
            )
        if self._finished:
            lines = join_lines(filter(self._is_unfinished, unjoin_lines(lines)))
        # A row that the server would refuse must not get into the file, where it would hold up the others.
        sifted = self.sieve.sift(lines, self._count) if lines else b""
        self._count += len(texts)
        return lines, sifted

    def _is_unfinished(self, key: bytes) -> bool:
        if key not in self._finished:
            return True
        if not self._settings.unique:
            subtract(self._finished, [key])
        self.skipped += 1
        return False
