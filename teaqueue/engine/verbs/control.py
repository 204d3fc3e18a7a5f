"""pause, resume and stop."""

from teaqueue.engine.engine import Engine
from teaqueue.protocol.replies import Ok, StopReply
from teaqueue.protocol.requests import Pause, Resume, Stop


def pause_or_resume(engine: Engine, request: Pause | Resume) -> Ok:
    if not engine.is_server:
        engine.follower.require_file()
    engine.set_paused(isinstance(request, Pause))
    return Ok()


def stop(engine: Engine, request: Stop) -> StopReply:
    engine.stop_when_idle()
    return StopReply(was_running=engine.is_server)
