"""pause, resume and stop."""

from teaqueue.engine.engine import Engine
from teaqueue.protocol.frames import Message


def pause(engine: Engine, request: Message) -> Message:
    _set_paused(engine, True)
    engine.dispatcher.recall()
    return Message("ok")


def resume(engine: Engine, request: Message) -> Message:
    _set_paused(engine, False)
    return Message("ok")


def _set_paused(engine: Engine, paused: bool) -> None:
    if not engine.is_server:
        engine.follower.require_file()
    if paused != engine.is_paused:
        engine.ledger.record("note", name="paused", value=paused or None)
        engine.books.sync()
        engine.world.say("info", "Paused. Running lines will finish." if paused else "Resumed.")


def stop(engine: Engine, request: Message) -> Message:
    if engine.is_server and not engine.is_stopping:
        engine.is_stopping = True
        engine.dispatcher.recall()
        engine.world.say("info", "Stopping when the running lines have finished.")
    return Message("ok", {"was_running": engine.is_server})
