"""Where each message that reaches the engine goes, and the reply to it."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from teaqueue.core.records import REWRITE
from teaqueue.core.sheet import Stale
from teaqueue.engine.engine import Engine
from teaqueue.engine.peers import Parting, Peer
from teaqueue.engine.verbs import add, change, configure, control, history, listing, results, status
from teaqueue.errors import Busy, Refused, explain
from teaqueue.protocol import requests
from teaqueue.protocol.claims import Claim
from teaqueue.protocol.configuring import Configure
from teaqueue.protocol.frames import Message, ProtocolError
from teaqueue.protocol.history import ListHistory
from teaqueue.protocol.items import Get
from teaqueue.protocol.peeking import Glimpses, Peek
from teaqueue.protocol.replies import Error, Ok, SubscribeReply, WaitReply
from teaqueue.protocol.results import GetResults
from teaqueue.protocol.slots import ChangeSlots
from teaqueue.protocol.status import Status
from teaqueue.protocol.typed import Typed
from teaqueue.protocol.work import Join, Piece, Report

Request = TypeVar("Request", bound=Typed)
Reply = Typed | Status | Iterator[Typed]  # The last is pages.


def _verb(
    kind: type[Request], answer: Callable[[Engine, Request], Reply]
) -> Callable[[Engine, Message], Reply]:
    return lambda engine, message: answer(engine, kind.read(message))


def _get(engine: Engine, message: Message) -> Reply:
    from teaqueue.engine.verbs.get import get

    return get(engine, Get.read(message))


VERBS = {
    "add": _verb(requests.Add, add.add),
    "redo": _verb(requests.Redo, add.redo),
    "restore": _verb(requests.Restore, add.restore),
    "cancel": _verb(requests.Cancel, change.cancel),
    "retry": _verb(requests.Retry, change.retry),
    "front": _verb(requests.Front, change.front),
    "put_back": _verb(requests.PutBack, change.put_back),
    "tidy": _verb(requests.Tidy, change.tidy),
    "pause": _verb(requests.Pause, control.pause_or_resume),
    "resume": _verb(requests.Resume, control.pause_or_resume),
    "stop": _verb(requests.Stop, control.stop),
    "jobs": _verb(ChangeSlots, control.change_slots),
    "configure": _verb(Configure, configure.configure),
    "get": _get,
    "list": _verb(requests.ListLines, listing.list_lines),
    "history": _verb(ListHistory, history.history),
    "results": _verb(GetResults, results.results),
    "status": _verb(requests.GetStatus, status.status),
    "state": _verb(requests.GetState, status.state),
}


def refusal(error: Exception, name: str) -> Message:
    if isinstance(error, OSError):
        return Error(message=f"cannot use {explain(error)}. Nothing was changed.").frame()
    text = f"{name} changed while it was being read. Try again." if isinstance(error, Stale) else str(error)
    return Error(message=text, busy=isinstance(error, Busy | Stale)).frame()


class Requests:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._listings: dict[Peer, Iterator[Typed]] = {}
        self._gathered: dict[str | None, tuple[Peer, requests.Add]] = {}  # Adds, by their names.

    def gather(self, peer: Peer, message: Message) -> None:
        """Like `handle`, but plain adds wait for `write_gathered`, so that those of many callers share a sync."""
        if message.kind == "add":
            with contextlib.suppress(ProtocolError):  # `handle` refuses it.
                request = requests.Add.read(message)
                if add.can_share_a_write(self._engine, request) and request.request_id not in self._gathered:
                    self._gathered[request.request_id] = (peer, request)
                    return
        if message.kind != "report":  # Any other request may depend on the adds before it.
            self.write_gathered()
        self.handle(peer, message)

    def write_gathered(self) -> None:
        if not self._gathered:
            return
        peers, adds = zip(*self._gathered.values(), strict=True)
        self._gathered.clear()
        with self._refusing(peers):
            self._check_can_act()
            replies = add.add_together(self._engine, adds, all(peer.is_local for peer in peers))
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

    def _route(self, peer: Peer, message: Message) -> Typed | Status | None:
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
                status.board_to_report(engine)
                return WaitReply(drained=engine.has_nothing_to_do(), failed=engine.shortfall())
            case verb if verb in VERBS:
                if verb not in ("status", "stop") or engine.ledger.note(REWRITE) is not None:
                    self._check_can_act()
                reply = VERBS[verb](engine, message)
                if isinstance(reply, Typed | Status):
                    return reply
                self._listings[peer] = reply
                return self._next_page(peer)
            case unknown:
                raise ProtocolError(f"{unknown!r:.40} is not a request that this server knows. Upgrade it.")
        return None

    def _next_page(self, peer: Peer) -> Typed:
        if (page := next(self._listings.get(peer, iter(())), None)) is None:
            self._listings.pop(peer, None)
        return Ok() if page is None else page

    def disconnected(self, peer: Peer, how: Parting) -> None:
        self._listings.pop(peer, None)
        self._engine.disconnected(peer, how)
