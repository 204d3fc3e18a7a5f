"""Asking the server whether a file of --out may be this line's."""

import os
import threading
import time

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.commands.out_template import clash, located
from teaqueue.client.jobs import Job
from teaqueue.client.output.keeping import NoServer
from teaqueue.core.line_values import BadLine
from teaqueue.core.search import key_digest
from teaqueue.core.text import decode, printable
from teaqueue.protocol.claims import OWN_FILE, Claim, Claimed

_PAUSE_SECONDS = 0.1
_LINE_BYTES = 1024 * 1024  # As JSON, all of a line may not fit in a message.


class Claiming:
    """All slots share it. Of two lines with one file, the one that was taken first asks first."""

    def __init__(self, buffer: JobBuffer) -> None:
        self._buffer = buffer
        self._change = threading.Condition()
        self._turn = 0
        self._asking: set[str] = set()

    def pass_turn(self, slot: int) -> None:
        """For a job that claims nothing."""
        with self._change:
            self._change.wait_for(lambda: self._turn == self._buffer.turn_of(slot))
            self._turn += 1
            self._change.notify_all()

    def claim_in_turn(self, slot: int, name: str, job: Job) -> None:
        """Raises BadLine or NoServer. Lines with other files do not wait for the answer."""
        plain_name = os.path.normpath(name)
        with self._change:
            self.pass_turn(slot)
            self._change.wait_for(lambda: plain_name not in self._asking)
            self._asking.add(plain_name)
        try:
            if not self._claim(name, job):
                raise NoServer
        finally:
            with self._change:
                self._asking.discard(plain_name)
                self._change.notify_all()

    def claim_companion(self, name: str, job: Job) -> None:
        """The work is done by now, so it is worth waiting for a server."""
        while not self._claim(name, job):
            if self._buffer.is_closed:
                raise NoServer
            time.sleep(_PAUSE_SECONDS)

    def _claim(self, name: str, job: Job) -> bool:
        """Returns whether a server has answered."""
        file = located(name)
        line = decode(job.text[:_LINE_BYTES]) + (key_digest(job.text) if len(job.text) > _LINE_BYTES else "")
        request = Claim(file, os.path.abspath(file), line, job.detail.id, os.path.lexists(name))
        if (reply := self._buffer.questions.ask(request.frame())) is None:
            return False
        claimed, shown = Claimed.read(reply), printable(name, 200)
        if claimed.earlier is not None:
            raise clash(name, claimed.earlier)
        if claimed.use == OWN_FILE:
            raise BadLine(f"its file would replace {shown}, which belongs to the queue")
        if claimed.use:
            raise BadLine(
                f"its file would replace {shown}, which is another line's input. Give --out a folder"
            )
        return True
