"""The slot for long-lived workers, which read many lines and print each back when it is done."""

import contextlib
from collections import deque

from teaqueue.client.jobs import Job
from teaqueue.client.processes.relay import Relay
from teaqueue.client.processes.slot import ProcessSlot
from teaqueue.client.processes.stream_worker import Habits, StreamWorker, Wiring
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
        buffer, habits = self.buffer, Habits()
        suspects: deque[Job] = deque()  # A worker left them unanswered, so each is tried alone.
        while not buffer.is_closed:
            is_alone = bool(suspects)
            if job := suspects.popleft() if suspects else buffer.take(self.number):
                recalls = buffer.recalls
                with contextlib.closing(StreamWorker(self, wiring, habits, is_alone)) as worker:
                    suspects += worker.run(job)
                buffer.wait_to_start()
                if buffer.recalls != recalls:
                    buffer.hand_back(list(suspects))
                    suspects.clear()
        buffer.hand_back(list(suspects))
