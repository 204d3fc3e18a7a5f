"""The runner for workers that are programs: a slot on each thread, and one watchdog for all."""

from collections.abc import Callable, Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.processes.slot import Equipment, ProcessSlot, WorkerOptions
from teaqueue.client.processes.spawner import Spawner
from teaqueue.client.processes.watchdog import Watchdog, start_watchdog
from teaqueue.client.runner import JoinedQueue


class ProcessRunner:
    def __init__(self, slot_type: type[ProcessSlot], options: WorkerOptions) -> None:
        self._slot_type = slot_type
        self._options = options
        self._slots: list[ProcessSlot] = []
        self._watchdog: Watchdog | None = None

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        options = self._options
        recipe = options.command.recipe(queue.layout)
        self._watchdog = start_watchdog(buffer.most_slots)
        for number in range(buffer.most_slots):
            spawner = Spawner(
                recipe.has_own_program, number, queue.variable, options.slot_variable, self._watchdog
            )
            self._slots.append(
                self._slot_type(number, buffer, Equipment(options, recipe, queue.layout, spawner))
            )
        return [slot.run for slot in self._slots]

    def interrupt(self) -> None:
        for slot in self._slots:
            slot.interrupt()

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.dismiss()
