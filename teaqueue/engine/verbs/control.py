"""pause, resume, stop and jobs."""

from teaqueue.core.options import MAX_SLOTS
from teaqueue.core.text import printable
from teaqueue.engine.engine import Engine
from teaqueue.errors import Refused
from teaqueue.protocol.replies import Count, Ok, StopReply
from teaqueue.protocol.requests import Pause, Resume, Stop
from teaqueue.protocol.slots import ChangeSlots
from teaqueue.protocol.work import SetSlots


def pause_or_resume(engine: Engine, request: Pause | Resume) -> Ok:
    if not engine.is_server:
        engine.follower.require_file()
    engine.set_paused(isinstance(request, Pause))
    return Ok()


def stop(engine: Engine, request: Stop) -> StopReply:
    engine.stop_when_idle()
    return StopReply(was_running=engine.is_server)


def change_slots(engine: Engine, request: ChangeSlots) -> Count:
    if not 0 <= request.count <= MAX_SLOTS:
        raise Refused(f"a client has from 1 to {MAX_SLOTS} slots, or with 0, one for each core.")
    if not (clients := engine.clients.connected.values()):
        raise Refused("no client is connected. This changes the -j of running clients.")
    wanted = request.client and request.client.casefold()
    chosen = [
        client
        for client in clients
        if wanted in (None, client.id.casefold(), host := client.host.casefold(), host.partition(".")[0])
    ]
    if not chosen:
        hosts = ", ".join(sorted({client.host for client in clients})[:20])
        raise Refused(f"no client is on {printable(request.client or '', 100)}. They are on: {hosts}.")
    for client in chosen:
        client.peer.send(SetSlots(request.count).frame())
    return Count(count=len(chosen))
