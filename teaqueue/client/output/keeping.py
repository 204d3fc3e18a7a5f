"""What becomes of a run's output when it is not simply passed on."""

from typing import TYPE_CHECKING

from teaqueue.client.output.held import Held
from teaqueue.client.output.tap import Write

if TYPE_CHECKING:
    from teaqueue.client.collected import Collector


class NoServer(Exception):
    """Without one, nobody can say whether a file of --out is this line's."""


class Keeping:
    """For one run. The defaults pass all on."""

    tag: bytes | None = None
    stdout: Held | None = None
    stderr: Held | None = None
    collector: "Collector | None" = None
    keepers: tuple[Write, ...] = ()  # With any, stdout goes to these and is not printed.
    must_be_whole: bool = False  # The run lasts until its children have closed stdout too.
    writes_a_file: bool = False  # And stderr, which is all that `> >(gzip > {out})` has of ours.

    @property
    def passes_stderr_on(self) -> bool:
        return self.tag is None and self.stderr is None and not self.writes_a_file


PASSING_ON = Keeping()
