"""Results that no server has acknowledged, kept on disk for the next client of this user to deliver."""

import contextlib
import os
from collections.abc import Sequence

from xxhash import xxh3_64_hexdigest

from teaqueue import system
from teaqueue.errors import Refused
from teaqueue.net.token import write_secret
from teaqueue.protocol.frames import Decoder, encode_message
from teaqueue.protocol.work import Report, Result


class Spool:
    def __init__(self, queue_id: str) -> None:
        self._folder = os.path.join(system.user_folder("state"), "unreported")
        self._prefix = xxh3_64_hexdigest(queue_id.encode(errors="replace")) + "-"
        self._held: set[str] = set()  # Files whose results this client has in memory.

    def load(self) -> list[Result]:
        """What other clients have left. Delivering a result twice is harmless."""
        results = []
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(self._folder)):
                if name.startswith(self._prefix) and name not in self._held:
                    with (
                        contextlib.suppress(OSError, Refused),
                        open(os.path.join(self._folder, name), "rb") as file,
                    ):
                        data = file.read()
                        self._held.add(name)
                        results += [
                            result
                            for message in Decoder().feed(data)
                            for result in Report.read(message).results
                        ]
        return results

    def save(self, results: Sequence[Result]) -> None:
        """Replace our files with one that has these results."""
        name = self._prefix + os.urandom(8).hex()
        write_secret(os.path.join(self._folder, name), encode_message(Report(0, results).frame()))
        self.clear()
        self._held.add(name)

    def clear(self) -> None:
        while self._held:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(self._folder, self._held.pop()))
