"""--out: a line's file, from the claim to its name until it is in place."""

import contextlib
import errno
import os
import stat
import threading
from collections.abc import Iterator, Sequence

from teaqueue import system
from teaqueue.client.buffer import JobBuffer
from teaqueue.client.commands.out_template import OutTemplate, clash, located
from teaqueue.client.commands.recipe import Recipe
from teaqueue.client.jobs import Job
from teaqueue.client.output.keeping import NoServer
from teaqueue.client.output.plumbing import Plumbing
from teaqueue.client.output.staging import Stage, Staging, TreeDisk
from teaqueue.client.runner import JoinedQueue
from teaqueue.core.line_values import BadLine
from teaqueue.core.text import decode, printable
from teaqueue.errors import Refused, explain
from teaqueue.protocol.claims import Claim, Claimed
from teaqueue.storage.paths import Paths

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


@contextlib.contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = f"cannot write {printable(name, 200)} ({error.strerror or explain(error)})"
        if error.errno in _NO_ROOM:  # Every further line would do its work in vain.
            raise Refused(f"{reason}. Make room and start again.") from None
        raise BadLine(reason) from None


class ResultFile:
    """One attempt at it."""

    def __init__(self, name: str, stage: Stage, staging: Staging, plumbing: Plumbing) -> None:
        self.path = os.fsencode(os.path.abspath(stage.file))  # For a worker that may change its folder.
        self._name = name
        self._stage: Stage = stage
        self._staging = staging
        self._plumbing = plumbing
        self._failure: BadLine | None = None
        self._is_open = True

    def write(self, data: bytes) -> None:
        if not self._failure:
            try:
                with _explaining(self._name):
                    self._staging.write(self._stage, data)
            except BadLine as error:
                self._failure = error

    def commit(self) -> None:
        """Raises BadLine."""
        if self._failure:
            raise self._failure
        stage = self._stage
        with _explaining(self._name):
            names, own = self._staging.contents(stage), os.path.basename(stage.file)
            others = printable(", ".join(sorted(name for name in names if name != own)), 200)
            if own not in names:
                raise BadLine(
                    f"the worker exited 0, but wrote {f'{others} and not' if others else 'no'} {{out}}"
                )
            if not stat.S_ISREG(os.lstat(stage.file).st_mode):
                raise BadLine("the worker made {out} a folder or a link, and it must be a file")
            self._staging.commit(stage)
        self._is_open = False
        if others:
            self._plumbing.warn_once(
                f"A worker wrote {others} beside {{out}}. Only {{out}} is kept.", "beside"
            )

    def close(self) -> None:
        if self._is_open:
            with contextlib.suppress(OSError):
                self._staging.discard(self._stage)


class ResultFiles:
    """All slots share it."""

    def __init__(
        self, template: OutTemplate, recipe: Recipe, buffer: JobBuffer, queue: JoinedQueue, plumbing: Plumbing
    ) -> None:
        self._template = template
        self._recipe = recipe
        self._buffer = buffer
        self._queue = queue
        self._plumbing = plumbing
        self._staging = Staging(TreeDisk(), system.this_process(), system.is_gone)
        self._change = threading.Condition()
        self._turn = 0
        self._claiming: set[str | None] = set()
        for folder in (os.curdir, template.folder or os.curdir):  # Also if no line is left to run.
            with contextlib.suppress(OSError):
                self._staging.sweep(folder)

    def begin(self, job: Job, slot: int) -> ResultFile:
        """For every job that is taken. Raises BadLine or NoServer."""
        name = None
        try:
            name = self._template.name_for(job.text)
        finally:
            self._await_turn(self._buffer.turn_of(slot), name and os.path.normpath(name))
        try:
            self._claim(name, job, self._recipe.for_lines([job.text], slot)[1][1:])
        finally:
            with self._change:
                self._claiming.discard(os.path.normpath(name))
                self._change.notify_all()
        with _explaining(name):
            file = ResultFile(name, self._staging.begin(located(name)), self._staging, self._plumbing)
        if not self._recipe.uses_out:
            file.write(b"")
        return file

    def _await_turn(self, turn: int, name: str | None) -> None:
        """Of two lines with one file, the one that was taken first asks first. Others need not wait for answers."""
        with self._change:
            self._change.wait_for(lambda: self._turn == turn)
            self._turn += 1
            self._change.notify_all()
            if name:
                self._change.wait_for(lambda: name not in self._claiming)
                self._claiming.add(name)

    def _claim(self, name: str, job: Job, arguments: Sequence[bytes]) -> None:
        exists = self._template.check_replacing(name, job.text, arguments, self._own_files())
        request = Claim(file=located(name), line=decode(job.text), id=job.detail.id, exists=exists)
        if (reply := self._buffer.questions.ask(request.frame())) is None:
            raise NoServer
        if (earlier := Claimed.read(reply).earlier) is not None:
            raise clash(name, earlier)

    def _own_files(self) -> Iterator[str]:
        variable, path = self._queue.variable()
        if variable == "TEAQUEUE_QUEUE":
            yield from (path, Paths(path).default_done)
