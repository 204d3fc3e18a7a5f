"""Callers who want to see running lines. Each is answered when the clients have, or their time is up."""

import itertools

from teaqueue.core.clock import is_within
from teaqueue.core.fields import Fields
from teaqueue.engine.clients import Client, Clients
from teaqueue.engine.peers import Peer
from teaqueue.protocol.peeking import Glimpse, Glimpses, Peek

_PATIENCE_SECONDS = 2.0


class _Round(Fields):
    caller: Peer
    asked_at: float
    awaited: dict[Peer, Client]
    runs: list[Glimpse]


class Peeks:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self._numbers = itertools.count(1)
        self._rounds: dict[int, _Round] = {}

    def ask(self, caller: Peer, peek: Peek, now: float) -> None:
        number, awaited = (
            next(self._numbers),
            {client.peer: client for client in self._clients.connected.values()},
        )
        self._rounds[number] = _Round(caller, now, awaited, [])
        message = peek.frame()
        message.fields["number"] = number
        for peer in awaited:
            peer.send(message)

    def take_answer(self, peer: Peer, answer: Glimpses) -> None:
        if (open_round := self._rounds.get(answer.number)) and (client := open_round.awaited.pop(peer, None)):
            open_round.runs += (run._replace(host=client.host) for run in answer.runs)

    def reply(self, now: float) -> None:
        for number, open_round in list(self._rounds.items()):
            silent = [
                each.host
                for each in open_round.awaited.values()
                if self._clients.connected.get(each.id) is each
            ]
            if not (silent and is_within(_PATIENCE_SECONDS, open_round.asked_at, now)):
                runs = sorted(open_round.runs, key=lambda run: -run.seconds)
                self._rounds.pop(number).caller.send(Glimpses(runs, sorted(set(silent))).frame())
