"""Where each message that reaches the engine goes, and the reply to it."""

from collections.abc import Callable, Iterator

from teaqueue.core.sheet import Stale
from teaqueue.engine.engine import Engine
from teaqueue.engine.peers import Peer
from teaqueue.engine.verbs import add, change, control, listing, status
from teaqueue.errors import Busy, Refused, explain
from teaqueue.protocol.frames import Message, ProtocolError

VERBS: dict[str, Callable[[Engine, Message], Message | Iterator[Message]]] = {
    "add": add.add,
    "redo": add.redo,
    "restore": add.restore,
    "cancel": change.cancel,
    "retry": change.retry,
    "front": change.front,
    "tidy": change.tidy,
    "pause": control.pause,
    "resume": control.resume,
    "stop": control.stop,
    "list": listing.list_lines,
    "history": listing.history,
    "status": status.status,
    "state": status.state,
}


def refusal(error: Exception, name: str) -> Message:
    if isinstance(error, OSError):
        return Message("error", {"message": f"cannot use {explain(error)}. Nothing was changed."})
    text = f"{name} changed while it was being read. Try again." if isinstance(error, Stale) else str(error)
    return Message("error", {"message": text, "busy": isinstance(error, Busy | Stale)})


class Requests:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._listings: dict[Peer, Iterator[Message]] = {}

    def handle(self, peer: Peer, message: Message) -> None:
        try:
            if reply := self._route(peer, message):
                peer.send(reply)
        except (Refused, Stale, OSError) as error:
            self._listings.pop(peer, None)
            self._engine.scheduler.needs_recount |= isinstance(error, Stale)
            peer.send(refusal(error, self._engine.paths.shown))
            if isinstance(error, ProtocolError):
                peer.close()

    def _route(self, peer: Peer, message: Message) -> Message | None:
        engine = self._engine
        match message.kind:
            case "report":
                engine.dispatcher.report(peer, message)
            case "join":
                engine.dispatcher.join(peer, message)
            case "bye":
                engine.dispatcher.leave(peer, "goodbye")
            case "more":
                return self._next_page(peer)
            case "events":
                engine.outcomes.events.subscribers.add(peer)
                return Message("ok")
            case "wait" if engine.is_server:
                engine.waiters.add(peer)
            case "wait":
                engine.follower.current_board()
                return Message(
                    "ok", {"drained": engine.has_nothing_to_do(), "failed": engine.failure_count()}
                )
            case verb if verb in VERBS:
                if engine.ledger.note("rewrite"):
                    raise Busy(f"{engine.paths.shown} is being rewritten. Try again in a moment.")
                reply = VERBS[verb](engine, message)
                if isinstance(reply, Message):
                    return reply
                self._listings[peer] = reply
                return self._next_page(peer)
            case unknown:
                raise ProtocolError(f"{unknown!r:.40} is not a request that this server knows. Upgrade it.")
        return None

    def _next_page(self, peer: Peer) -> Message:
        if (page := next(self._listings.get(peer, iter(())), None)) is None:
            self._listings.pop(peer, None)
        return page or Message("ok")

    def disconnected(self, peer: Peer, how: str) -> None:
        self._listings.pop(peer, None)
        self._engine.waiters.discard(peer)
        self._engine.outcomes.events.subscribers.discard(peer)
        self._engine.dispatcher.leave(peer, how)
