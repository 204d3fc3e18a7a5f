"""Getting a connection to the client's queue, again and again, without ever blocking the feeder."""

import os
import socket
import threading
import time
from collections.abc import Callable

from teaqueue.client.background import start_thread
from teaqueue.client.feeding.whereabouts import Whereabouts
from teaqueue.core.text import printable
from teaqueue.errors import Refused, Say, Unreachable, WrongToken
from teaqueue.net.finding import Link, OtherQueue, Target, connect
from teaqueue.protocol.hello import ServerHello
from teaqueue.storage.aliases import first_name
from teaqueue.storage.disk import Disk
from teaqueue.storage.ending import Ending, read_ending
from teaqueue.storage.paths import Paths

_LONGEST_PAUSE = 0.5


class Dialer:
    def __init__(
        self, target: Target, token: str | None, say: Say, wake: Callable[[], None], began: float
    ) -> None:
        self.whereabouts = Whereabouts(target)
        self.joined: ServerHello | None = None
        self.has_failed = False  # Since the last connection.
        self._waiting_since = began
        self._token = token
        self._say = say
        self._wake = wake
        self._answer: Link | BaseException | None = None
        self._is_dialing = False
        self._cancelled = threading.Event()

    def poll(self) -> Link | None:
        """A new connection if there is one. Raises what trying again cannot mend."""
        if (answer := self._answer) is not None:
            self._answer, self._is_dialing = None, False
        elif not self._is_dialing:
            start_thread("dialer", self._dial, self._note_end)
            self._is_dialing = True
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def missed_ending(self) -> Ending | None:
        """A server with few lines may come and go between two tries. If it was on this host, how it ended."""
        if not self.has_failed or (target := self.whereabouts.target()).host:
            return None
        return read_ending(
            Disk(),
            first_name(Paths(target.queue or "")),
            socket.gethostname(),
            self._waiting_since,
            time.time(),
        )

    def cancel(self) -> None:
        self._cancelled.set()

    def _dial(self) -> None:
        pause, said, diagnosis = 0.05, set[type](), None
        while not self._cancelled.is_set():
            started = time.monotonic()
            try:
                self._answer, self.has_failed = self._attempt(), False
                return
            except (Unreachable, WrongToken, OtherQueue) as error:
                # Once joined, another token or queue on the port is somebody else's server, and ours may return.
                if not self.joined:
                    if not isinstance(error, Unreachable):
                        raise
                    from teaqueue.client.feeding.diagnosis import Diagnosis

                    diagnosis = diagnosis or Diagnosis(self._token)
                    diagnosis.refuse_if_hopeless(self.whereabouts.target())
                self.has_failed = True
                if type(error) not in said and not self._cancelled.is_set():
                    said.add(type(error))
                    self._say("info", f"Waiting for the server: {error}")
            self._cancelled.wait(started + pause - time.monotonic())
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _note_end(self, error: BaseException | None) -> None:
        if error:
            self._answer = error
        self._wake()

    def _attempt(self) -> Link:
        target = self.whereabouts.target()
        link = connect(target, self._token)
        hello, joined = link.hello, self.joined
        if joined is None:
            _refuse_output_into(link, target)
            self._say("info", f"Joined {printable(hello.path)} on {printable(hello.host)}.")
        elif hello.queue_id != joined.queue_id and (hello.path, hello.host) != (joined.path, joined.host):
            raise OtherQueue(f"that port now serves {printable(hello.path)}, which is another queue.")
        elif _columns_of(hello) != _columns_of(joined):
            link.channel.close()
            raise Refused(
                "the server is back, but its lines have other columns now. Start this client again."
            )
        else:
            self._say("info", "The server is back.")
        self.whereabouts.note_found(target)
        self.joined, self._waiting_since = hello, time.time()
        return link


def _columns_of(hello: ServerHello) -> dict[str, object]:
    return hello.layout._asdict() | {"comments": False}


def _refuse_output_into(link: Link, target: Target) -> None:
    """The old idiom `worker > done.txt` would log lines that have not finished."""
    paths = [link.hello.path, link.hello.done] if link.hello.host == os.uname().nodename else []
    if target.host is None and target.queue:
        paths += [target.queue, Paths(target.queue).default_done]
    refuse_output_into(paths)


def refuse_output_into(paths: list[str]) -> None:
    for path in paths:
        try:
            is_same = os.path.samestat(os.fstat(1), os.stat(path))
        except OSError:
            continue
        if is_same:
            raise Refused(
                f"the output goes to {path}, which teaqueue writes itself. Redirect it to another file."
            )
