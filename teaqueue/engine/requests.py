"""Where each message that reaches the engine goes, and the reply to it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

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
        self._gathered: dict[str, tuple[Peer, Message]] = {}  # Adds, by their names.

    def gather(self, peer: Peer, message: Message) -> None:
        """Like `handle`, but plain adds wait for `write_gathered`, so that those of many callers share a sync."""
        if (
            message.kind == "add"
            and add.can_share_a_write(self._engine, message)
            and message.fields["request"] not in self._gathered
        ):
            self._gathered[message.fields["request"]] = (peer, message)
            return
        if message.kind != "report":  # Any other request may depend on the adds before it.
            self.write_gathered()
        self.handle(peer, message)

    def write_gathered(self) -> None:
        if not self._gathered:
            return
        peers, requests = zip(*self._gathered.values(), strict=True)
        self._gathered.clear()
        with self._refusing(peers):
            self._check_not_rewriting()
            for peer, reply in zip(peers, add.add_together(self._engine, requests), strict=True):
                peer.send(reply)

    def handle(self, peer: Peer, message: Message) -> None:
        with self._refusing([peer]):
            if reply := self._route(peer, message):
                peer.send(reply)

    @contextlib.contextmanager
    def _refusing(self, peers: Sequence[Peer]) -> Iterator[None]:
        try:
            yield
        except (Refused, Stale, OSError) as error:
            self._engine.scheduler.needs_recount |= isinstance(error, Stale)
            for peer in peers:
                self._listings.pop(peer, None)
                peer.send(refusal(error, self._engine.paths.shown))
                if isinstance(error, ProtocolError):
                    peer.close()

    def _check_not_rewriting(self) -> None:
        if self._engine.ledger.note("rewrite"):
            raise Busy(f"{self._engine.paths.shown} is being rewritten. Try again in a moment.")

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
                return Message("ok", {"run": engine.started_at})
            case "wait" if engine.is_server:
                engine.waiters.add(peer)
            case "wait":
                engine.follower.current_board()
                return Message(
                    "ok", {"drained": engine.has_nothing_to_do(), "failed": engine.failure_count()}
                )
            case verb if verb in VERBS:
                self._check_not_rewriting()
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
