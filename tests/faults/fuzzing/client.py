"""The client's side of the protocol."""

import math

from teaqueue.client.feeding.feeder import Feeder
from teaqueue.client.feeding.plan import Plan
from teaqueue.core.columns import BadRow
from teaqueue.core.options import MAX_SLOTS
from teaqueue.errors import Unreachable, say_nothing
from teaqueue.net.finding import Target
from teaqueue.protocol import work
from teaqueue.protocol.frames import Decoder, ProtocolError, encode_message
from teaqueue.protocol.hello import ServerHello
from teaqueue.protocol.peeking import Peek
from tests.faults.fuzzing.common import JSON_WORDS, pieces_of, refusing


class NoSlots:
    """A runner that takes no line, so that the client must hand back all that it was given."""

    def more_threads(self, numbers):
        assert len(numbers) <= MAX_SLOTS
        return []

    def interrupt(self):
        pass


def check(data):
    feeder, decoder, messages = Feeder(Plan(Target("q")), NoSlots(), say_nothing), Decoder(), []
    with refusing(ProtocolError):
        for piece in pieces_of(data):
            messages.extend(decoder.feed(piece))
        assert repr(messages) == repr(list(Decoder().feed(data)))
    leased = 0
    with refusing(ProtocolError, Unreachable):
        for message in messages:
            if message.kind == "hello":
                _check_hello(ServerHello.read(message))
                continue
            if not isinstance(typed := work.read_from_server(message), work.Pong):  # That needs a connection.
                feeder._receive(typed)
            if isinstance(typed, work.LeaseMessage):
                leased += len(typed.texts)
                _check_jobs(feeder._policy._deliveries[typed.lease].jobs())
            elif isinstance(typed, Peek):
                feeder._buffer.live.glimpses(typed)
    assert feeder._buffer.slots >= 1
    feeder._policy.hand_back_waiting()
    results, _ = feeder._buffer.collect()
    feeder._policy.settle(results, 0.0)
    (report,) = Decoder().feed(encode_message(work.Report(1, results).frame()))
    assert sum(each.stop - each.start for each in work.Report.read(report).results) == leased
    assert not feeder.is_working


def _check_hello(hello):
    assert 0 < hello.lost_after < math.inf
    with refusing(BadRow):
        hello.layout.split(b'a,"b"')


def _check_jobs(jobs):
    for job in jobs:
        detail = job.detail
        assert 0 <= (detail.timeout or 0) < math.inf and 1 <= detail.slots <= MAX_SLOTS
        assert all(isinstance(label, str) for label in detail.meta.values())


SEEDS = [
    b'{"type":"hello","version":2,"queue":"q","path":"/q","host":"h","listen":"","done":"/d","lost_after":30.0,'
    b'"layout":{"separator":",","names":["a","b"],"width":2}}\n{"type":"pong"}\n',
    b'{"type":"lease","lease":"l","timeout":1.5,"details":{"1":{"id":"x","meta":{"k":"v"},"attempt":2,"slots":2,'
    b'"timeout":3}},"may_halt":true,"size":4}\na\nb\n{"type":"stop","lease":"l","indexes":[1]}\n'
    b'{"type":"lease","lease":"m","keeps_results":true,"size":2}\nc\n{"type":"recall"}\n{"type":"ack","number":1}\n',
    b'{"type":"slots","count":3}\n{"type":"paused","is_paused":true}\n{"type":"peek","ids":["x"],"seen":{"r":1}}\n'
    b'{"type":"drained","failed":1}\n{"type":"closing","failed":0}\n{"type":"error","message":"no"}\n',
]
WORDS = JSON_WORDS
