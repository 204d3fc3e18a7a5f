"""The latest output of running lines. It stays in the client until somebody asks for it."""

from collections import deque

from teaqueue.client.jobs import Job
from teaqueue.client.suspension import working_time
from teaqueue.core.joined import unjoin_lines
from teaqueue.core.text import decode
from teaqueue.protocol.peeking import LIVE_BYTES, Glimpse, Peek

_ENDED_KEPT = 64  # So that a follower sees the last words of a run that ends between two looks.
_TEXT_SHOWN = 4096
_ANSWER_BYTES = 2 * 1024 * 1024


class LiveRun:
    """One thread writes to it, and another reads. Each attribute is replaced in one step."""

    __slots__ = ("_all", "began", "ended", "job", "latest", "progress")

    def __init__(self, job: Job, all_runs: "LiveRuns") -> None:
        self.job = job
        self.began = working_time()
        self.ended: float | None = None
        self.latest = (0, b"")  # How much it has printed, and the end of that.
        self.progress: tuple[float | None, str] = (None, "")
        self._all = all_runs

    def write(self, data: bytes) -> None:
        size, kept = self.latest
        self.latest = (
            size + len(data),
            (kept + data)[-LIVE_BYTES:] if len(data) < LIVE_BYTES else data[-LIVE_BYTES:],
        )

    def set_progress(self, fraction: float | None, text: str = "") -> None:
        self.progress = (fraction, text)

    def end(self) -> None:
        self.ended = working_time()
        self._all.retire(self)


class LiveRuns:
    def __init__(self) -> None:
        self._running: dict[LiveRun, None] = {}
        self._ended: deque[LiveRun] = deque(maxlen=_ENDED_KEPT)

    def begin(self, job: Job) -> LiveRun:
        self._running[run := LiveRun(job, self)] = None
        return run

    def retire(self, run: LiveRun) -> None:
        self._ended.append(run)
        self._running.pop(run, None)

    def glimpses(self, peek: Peek) -> list[Glimpse]:
        now, texts = working_time(), set(unjoin_lines(peek.body))
        runs = [
            run
            for run in self._running.copy() | dict.fromkeys(self._ended.copy())
            if run.ended is None or now - run.ended < peek.ended_within or _name_of(run) in peek.seen
            if not (texts or peek.ids) or run.job.text in texts or run.job.detail.id in peek.ids
        ]
        runs.sort(key=lambda run: run.began)
        return [_glimpse(run, peek, _ANSWER_BYTES // len(runs), now) for run in runs]


def _name_of(run: LiveRun) -> str:
    return f"{run.job.delivery.lease}/{run.job.position}/{run.began:.6f}"


def _glimpse(run: LiveRun, peek: Peek, share: int, now: float) -> Glimpse:
    ended = run.ended  # Read first: if it has ended, its output is complete.
    (size, kept), (fraction, text), name = run.latest, run.progress, _name_of(run)
    seen = peek.seen.get(name)
    count = max(0, min(len(kept), share, size - seen if isinstance(seen, int) else peek.most_bytes))
    return Glimpse(
        run=name,
        line=decode(run.job.text[:_TEXT_SHOWN]),
        id=run.job.detail.id,
        host="",
        seconds=max(0.0, (ended or now) - run.began),
        has_ended=ended is not None,
        progress=fraction,
        progress_text=text[:_TEXT_SHOWN],
        offset=size - count,
        output=decode(kept[len(kept) - count :]),
    )
