"""Where each message that reaches the engine goes, and the reply to it."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from teaqueue.core.records import REWRITE
from teaqueue.core.sheet import Stale
from teaqueue.engine.engine import Engine
from teaqueue.engine.peers import Parting, Peer
from teaqueue.errors import Busy, Refused, explain
from teaqueue.protocol.claims import Claim
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.protocol.peeking import Glimpses, Peek
from teaqueue.protocol.replies import Error, Ok, SubscribeReply, WaitReply
from teaqueue.protocol.typed import Typed
from teaqueue.protocol.work import Join, Piece, Report

if TYPE_CHECKING:
    from teaqueue.protocol.requests import Add
    from teaqueue.protocol.status import Status


def refusal(error: Exception, name: str) -> Message:
    if isinstance(error, OSError):
        return Error(message=f"cannot use {explain(error)}. Nothing was changed.").frame()
    text = f"{name} changed while it was being read. Try again." if isinstance(error, Stale) else str(error)
    return Error(message=text, busy=isinstance(error, Busy | Stale)).frame()


class Requests:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._listings: dict[Peer, Iterator[Typed]] = {}
        self._gathered: dict[str | None, tuple[Peer, Add]] = {}  # Adds, by their names.

    def gather(self, peer: Peer, message: Message) -> None:
        """Like `handle`, but plain adds wait for `write_gathered`, so that those of many callers share a sync."""
        if message.kind == "add":
            from teaqueue.engine.verbs.add import can_share_a_write
            from teaqueue.protocol.requests import Add

            with contextlib.suppress(ProtocolError):  # `handle` refuses it.
                request = Add.read(message)
                if can_share_a_write(self._engine, request) and request.request_id not in self._gathered:
                    self._gathered[request.request_id] = (peer, request)
                    return
        if message.kind != "report":  # Any other request may depend on the adds before it.
            self.write_gathered()
        self.handle(peer, message)

    def write_gathered(self) -> None:
        if not self._gathered:
            return
        from teaqueue.engine.verbs.add import add_together

        peers, adds = zip(*self._gathered.values(), strict=True)
        self._gathered.clear()
        with self._refusing(peers):
            self._check_can_act()
            replies = add_together(self._engine, adds, all(peer.is_local for peer in peers))
            for peer, reply in zip(peers, replies, strict=True):
                peer.send(reply.frame())
            self._engine.see_added()

    def handle(self, peer: Peer, message: Message) -> None:
        with self._refusing([peer]):
            if (reply := self._route(peer, message)) is not None:
                peer.send(reply.frame())

    @contextlib.contextmanager
    def _refusing(self, peers: Sequence[Peer]) -> Iterator[None]:
        try:
            yield
        except (Refused, Stale, OSError) as error:
            if isinstance(error, Stale):
                self._engine.follower.outdate()
            for peer in peers:
                self._listings.pop(peer, None)
                peer.send(refusal(error, self._engine.paths.shown))
                if isinstance(error, ProtocolError):
                    peer.close()

    def _check_can_act(self) -> None:
        if not self._engine.check_home():
            raise Busy(self._engine.problem or "the state folder is being deleted. Try again in a moment.")
        if self._engine.ledger.note(REWRITE):
            raise Busy(f"{self._engine.paths.shown} is being rewritten. Try again in a moment.")

    def _route(self, peer: Peer, message: Message) -> "Typed | Status | None":
        engine = self._engine
        match message.kind:
            case "report":
                engine.dispatcher.report(peer, Report.read(message))
            case "piece":
                engine.dispatcher.piece(peer, Piece.read(message))
            case "peek" if engine.is_server:
                engine.peeks.ask(peer, Peek.read(message), engine.world.clock())
            case "peek":
                return Glimpses(has_server=False)
            case "glimpses":
                engine.peeks.take_answer(peer, Glimpses.read(message))
            case "claim":
                return engine.claims.claim(Claim.read(message))
            case "join":
                engine.dispatcher.join(peer, Join.read(message))
            case "bye":
                engine.dispatcher.leave(peer, "goodbye")
            case "more":
                return self._next_page(peer)
            case "events":
                engine.outcomes.events.subscribe(peer)
                return SubscribeReply(run=engine.started_at)
            case "wait" if engine.is_server:
                engine.tell_when_drained(peer)
            case "wait":
                from teaqueue.engine.verbs.status import board_to_report

                board_to_report(engine)
                return WaitReply(drained=engine.has_nothing_to_do(), failed=engine.shortfall())
            case _:
                return self._answer(peer, message)
        return None

    def _answer(self, peer: Peer, message: Message) -> "Typed | Status":
        from teaqueue.engine.verbs.table import VERBS

        if (verb := message.kind) not in VERBS:
            raise ProtocolError(f"{verb!r:.40} is not a request that this server knows. Upgrade it.")
        if verb not in ("status", "stop") or self._engine.ledger.note(REWRITE) is not None:
            self._check_can_act()
        if not isinstance(reply := VERBS[verb](self._engine, message), Iterator):
            return reply
        self._listings[peer] = reply
        return self._next_page(peer)

    def _next_page(self, peer: Peer) -> Typed:
        if (page := next(self._listings.get(peer, iter(())), None)) is None:
            self._listings.pop(peer, None)
        return Ok() if page is None else page

    def disconnected(self, peer: Peer, how: Parting) -> None:
        self._listings.pop(peer, None)
        self._engine.disconnected(peer, how)
