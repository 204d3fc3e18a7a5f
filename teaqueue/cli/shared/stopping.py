"""What signals and a closed pipe do to a client."""

import signal

from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.suspension import following_ctrl_z
from teaqueue.errors import Say


class Stopper:
    """The signal handler. The first Ctrl-C lets running lines finish, and anything more ends them."""

    def __init__(self, grace: float, say: Say) -> None:
        self.received: int | None = None
        self._grace = grace
        self._say = say
        self._feeder: Feeder | None = None

    def attach(self, feeder: Feeder) -> None:
        self._feeder = feeder
        # Python runs handlers on the main thread, which must wake even if another thread took the signal.
        signal.set_wakeup_fd(feeder.wakeup_descriptor, warn_on_full_buffer=False)
        if self.received:
            feeder.stop()

    def run_feeder(self) -> None:
        """Work until the attached feeder ends. If the reader of our output goes, that counts as SIGPIPE."""
        assert self._feeder
        try:
            with following_ctrl_z():
                self._feeder.run()
        except BrokenPipeError:
            self.received = signal.SIGPIPE

    def __call__(self, number: int) -> None:
        is_first, self.received = self.received is None, self.received or number
        if self._feeder is None:
            return
        if number == signal.SIGINT and is_first:
            self._feeder.stop()
            if self._feeder.is_working:
                self._say("warning", "Letting running lines finish. Press Ctrl-C again to stop them.")
        else:
            self._feeder.stop(abort_after=self._grace if number == signal.SIGTERM else 0)
