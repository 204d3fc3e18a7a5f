"""Where the files of a queue are."""

import os
import shlex

DEFAULT_QUEUE = "queue.txt"
LISTS_FOLDER = "teaqueue/lists"  # In the user's state folder. It has a folder for each piped list.


def queue_flags(queue: str) -> list[str]:
    """Those that choose this queue, whatever the environment says. None where leaving them out does too."""
    is_implied = queue == DEFAULT_QUEUE and not (os.getenv("TEAQUEUE_QUEUE") or os.getenv("TEAQUEUE_HOST"))
    return [] if is_implied else ["-q", queue]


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

    @property
    def flags(self) -> str:
        """What a command needs after its verb to reach this queue, with a space before each word."""
        return "".join(f" {shlex.quote(word)}" for word in queue_flags(self.shown))

    @property
    def argument(self) -> str:
        """Its name as an argument that cannot be taken for a flag."""
        return shlex.quote(f"./{self.shown}" if self.shown.startswith("-") else self.shown)

    def name_for(self, path: str) -> str:
        """How to remember a file of the user's, so that the folder can move."""
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        return os.path.relpath(path, self.folder) if path.startswith(self.folder + os.sep) else path

    def path_of(self, name: str) -> str:
        """The inverse of `name_for`."""
        return os.path.normpath(os.path.join(self.folder, name))

    def in_state(self, name: str) -> str:
        return os.path.join(self.state, name)
