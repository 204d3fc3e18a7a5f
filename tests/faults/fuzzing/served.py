"""A Queue whose calls go to the engine of a simulation."""

from teaqueue.api.local import LocalCall
from teaqueue.api.queue import Queue
from tests.simulation.rig import QUEUE, over_the_wire


def queue_on(rig):
    def attempt(request, is_late):
        call = LocalCall()
        call._requests = rig.requests
        call.queue(over_the_wire(request))
        rig.turn(0.05)
        while not call._replies:
            rig.turn(0.5)
        return call, over_the_wire(call.next_message())

    queue = Queue(QUEUE)
    queue.caller._try = attempt
    return queue
