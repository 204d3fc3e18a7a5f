"""The slot for long-lived workers, which read many lines and print each back when it is done."""

import contextlib

from teaqueue.client.jobs import Job
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.client.processes.stream_worker import Habits, StreamWorker
from teaqueue.client.processes.suspects import Suspects
from teaqueue.net.waker import Waker


class StreamSlot(ProcessSlot):
    def work(self) -> None:
        waker, habits, suspects = Waker(), Habits(), Suspects(self.buffer)
        self.buffer.listen(waker.wake)
        while jobs := (on_trial := suspects.await_next_group()) or self._take(suspects):
            with contextlib.closing(StreamWorker(self, waker, habits, suspects)) as worker:
                worker.run(jobs, is_trial=bool(on_trial))

    def _take(self, suspects: Suspects) -> list[Job]:
        while job := self.buffer.take(self.number):
            if jobs := self.fit_for_a_stream([job]):
                suspects.note_fresh_start()
                return jobs
        return []
