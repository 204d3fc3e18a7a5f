"""--out: a line's file, from the claim to its name until it is in place."""

import contextlib
import errno
import filecmp
import functools
import os
import stat
from collections.abc import Callable, Iterator

from teaqueue import system
from teaqueue.client.buffer import JobBuffer
from teaqueue.client.commands.out_template import OutTemplate, located
from teaqueue.client.commands.recipe import Recipe
from teaqueue.client.jobs import Job
from teaqueue.client.output.claiming import Claiming
from teaqueue.client.output.plumbing import Plumbing
from teaqueue.client.output.staging import Stage, Staging, TreeDisk
from teaqueue.core.line_values import BadLine
from teaqueue.core.text import printable
from teaqueue.errors import Refused, explain

_ADVICE = "If the worker writes a file itself, give it {out} as the name"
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


def _version_of(path: str) -> tuple[int, int] | None:
    """Not its inode, which some file systems make up anew."""
    with contextlib.suppress(OSError):
        return (found := os.lstat(path)).st_size, found.st_mtime_ns
    return None


def _files_in(folder: str, inside: str = "") -> Iterator[str]:
    for name in sorted(os.listdir(os.path.join(folder, inside))):
        mode = os.lstat(os.path.join(folder, path := os.path.join(inside, name))).st_mode
        if stat.S_ISDIR(mode):
            yield from _files_in(folder, path)
        elif stat.S_ISREG(mode):
            yield path
        else:
            raise BadLine(
                f"the worker made {printable(path, 200)} a link or a device, and only files are kept"
            )


class ResultFile:
    """One attempt at it."""

    def __init__(self, name: str, staging: Staging, plumbing: Plumbing, admit: Callable[[str], None]) -> None:
        """`admit` raises BadLine for the name of a companion that the line may not write."""
        self._name = name
        self._staging = staging
        self._plumbing = plumbing
        self._admit = admit
        self._replaced = _version_of(name)
        self._stage: Stage = staging.begin(located(name))
        self.path = os.fsencode(os.path.abspath(self._stage.file))  # For a worker that may change its folder.
        self._printed: int | None = None  # How much, if the file is the worker's stdout.
        self._failure: BadLine | None = None
        self._is_open = True

    def write(self, data: bytes) -> None:
        self._printed = (self._printed or 0) + len(data)
        if not self._failure:
            try:
                with _explaining(self._name):
                    self._staging.write(self._stage, data)
            except BadLine as error:
                self._failure = error

    def commit(self) -> None:
        """Raises BadLine or NoServer."""
        if self._failure:
            raise self._failure
        with _explaining(self._name):
            companions = self._companions()
            self._check_what_is_replaced()
            for companion in companions:
                self._admit(os.path.join(os.path.dirname(self._name), companion))
            self._keep_mode()
            self._staging.commit(self._stage, companions)
        self._is_open = False
        if self._printed == 0:
            self._plumbing.warn_once(
                f"{printable(self._name, 200)} is empty, since its worker printed nothing. {_ADVICE}.",
                "empty",
            )

    def _companions(self) -> list[str]:
        """What the worker has written beside {out}, such as an index or a playlist's segments."""
        files, own = list(_files_in(self._stage.folder)), os.path.basename(self._name)
        if own in files:
            return [file for file in files if file != own]
        if os.path.isdir(self._stage.file):
            raise BadLine("the worker made {out} a folder, and it must be a file")
        others = printable(", ".join(files), 200)
        raise BadLine(f"the worker exited 0, but wrote {f'{others} and not' if others else 'no'} {{out}}")

    def _check_what_is_replaced(self) -> None:
        """A worker that writes the final name itself may have nothing else left, as gzip has not."""
        shown, found = printable(self._name, 200), _version_of(self._name)
        # The same content is from another run of this line.
        if found not in (None, self._replaced) and not filecmp.cmp(
            self._name, self._stage.file, shallow=False
        ):
            raise BadLine(f"{shown} was written during the run, so it is left as it is. {_ADVICE}")
        if found and found[0] and self._printed == 0:
            raise BadLine(
                f"the worker printed nothing, which would empty {shown}. Delete that if it is right. {_ADVICE}"
            )

    def _keep_mode(self) -> None:
        """As `>` does. A file that the worker has made only loses what others could not do with the older one."""
        with contextlib.suppress(OSError):
            old, new = (os.stat(path).st_mode & 0o777 for path in (self._name, self._stage.file))
            os.chmod(self._stage.file, new & (old | stat.S_IRWXU) if self._printed is None else old)

    def close(self) -> None:
        if self._is_open:
            with contextlib.suppress(OSError):
                self._staging.discard(self._stage)


class ResultFiles:
    """All slots share it."""

    def __init__(self, template: OutTemplate, recipe: Recipe, buffer: JobBuffer, plumbing: Plumbing) -> None:
        self._template = template
        self._recipe = recipe
        self._plumbing = plumbing
        self._staging = Staging(TreeDisk(), system.this_process(), system.is_gone)
        self._claiming = Claiming(buffer)
        for folder in (os.curdir, template.folder or os.curdir):  # Also if no line is left to run.
            with contextlib.suppress(OSError):
                self._staging.sweep(folder)

    def begin(self, job: Job, slot: int) -> ResultFile:
        """For every job that is taken. Raises BadLine or NoServer."""
        try:
            name = self._template.name_for(job.text)
            self._template.check_replacing(name, job.text, self._recipe)
        except BaseException:
            self._claiming.pass_turn(slot)
            raise
        self._claiming.claim_in_turn(slot, name, job)
        with _explaining(name):
            file = ResultFile(name, self._staging, self._plumbing, functools.partial(self._admit, job))
        if not self._recipe.uses_out:
            file.write(b"")
        return file

    def _admit(self, job: Job, companion: str) -> None:
        self._template.check_replacing(companion, job.text, self._recipe)
        self._claiming.claim_companion(companion, job)
