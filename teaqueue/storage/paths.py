"""Where the files of a queue are."""

import os

DEFAULT_QUEUE = "queue.txt"


class Paths:
    def __init__(self, queue: str | os.PathLike[str]) -> None:
        self.shown = os.fspath(queue)  # As the user wrote it, for messages.
        folder, self.name = os.path.split(self.shown)
        self.folder = os.path.realpath(folder or ".")
        self.queue = os.path.join(self.folder, self.name)
        self.state = os.path.join(self.folder, ".teaqueue", self.name)
        stem, extension = os.path.splitext(self.name)
        done = "done.txt" if self.name == DEFAULT_QUEUE else f"{stem}.done{extension}"
        self.default_done = os.path.join(self.folder, done)

    def in_state(self, name: str) -> str:
        return os.path.join(self.state, name)
