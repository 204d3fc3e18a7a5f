"""The runner for workers that are programs: a slot on each thread, and one watchdog for all."""

from collections.abc import Callable, Sequence

from teaqueue.client.buffer import JobBuffer
from teaqueue.client.output.plumbing import Plumbing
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
        self._equipment: Equipment  # For as long as there is a watchdog.

    def threads(self, buffer: JobBuffer, queue: JoinedQueue) -> Sequence[Callable[[], None]]:
        self._equipment = _equipment_for(self._options, buffer, queue)
        self._watchdog = start_watchdog(buffer.most_slots)
        return self.more_threads(range(buffer.most_slots))

    def more_threads(self, numbers: range) -> Sequence[Callable[[], None]]:
        assert self._watchdog
        equipment, slots = self._equipment, []
        for number in numbers:
            spawner = Spawner(
                equipment.recipe.has_own_program,
                number,
                equipment.queue.variable,
                self._options.slot_values,
                self._watchdog,
            )
            slots.append(self._slot_type(number, equipment, spawner))
        self._slots += slots
        return [slot.run for slot in slots]

    def interrupt(self) -> None:
        for slot in self._slots:
            slot.interrupt()

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.dismiss()
            self._equipment.plumbing.close()


def _equipment_for(options: WorkerOptions, buffer: JobBuffer, queue: JoinedQueue) -> Equipment:
    recipe, order, files = options.command.recipe(queue.layout), None, None
    plumbing = Plumbing(buffer, options.say, options.capture, options.keep_order)
    if options.keep_order:
        from teaqueue.client.output.order import Order

        order = Order(buffer, plumbing.stdout)
    if template := options.command.out_template(queue.layout):
        from teaqueue.client.output.result_files import ResultFiles

        files = ResultFiles(template, recipe, buffer, plumbing)
    return Equipment(options, buffer, queue, recipe, plumbing, order, files)
