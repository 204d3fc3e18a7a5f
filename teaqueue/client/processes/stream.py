"""The slot for long-lived workers, which read many lines and print each back when it is done."""

import contextlib

from teaqueue.client.jobs import Job
from teaqueue.client.processes.relay import Relay
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.client.processes.stream_worker import Habits, StreamWorker, Wiring
from teaqueue.client.processes.suspects import Suspects
from teaqueue.net.waker import Waker


class StreamSlot(ProcessSlot):
    def work(self) -> None:
        is_shared, waker = self.buffer.most_slots > 1, Waker()
        self.buffer.listen(waker.wake)
        with contextlib.ExitStack() as cleanup:
            stdout = cleanup.enter_context(contextlib.closing(Relay(1, is_shared)))
            stderr = cleanup.enter_context(contextlib.closing(Relay(2, is_shared))) if is_shared else None
            self._run_workers(Wiring(waker, stdout, stderr))

    def _run_workers(self, wiring: Wiring) -> None:
        habits, suspects = Habits(), Suspects(self.buffer)
        while jobs := (on_trial := suspects.await_next_group()) or self._take(suspects):
            with contextlib.closing(StreamWorker(self, wiring, habits, suspects)) as worker:
                worker.run(jobs, is_trial=bool(on_trial))

    def _take(self, suspects: Suspects) -> list[Job]:
        while job := self.buffer.take(self.number):
            if jobs := self.without_bad_rows([job]):
                suspects.note_fresh_start()
                return jobs
        return []
