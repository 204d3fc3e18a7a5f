"""The messages of a working client, byte for byte."""

import pytest

from teaqueue.protocol import work
from teaqueue.protocol.frames import Decoder, Message, ProtocolError, encode_message

FROM_CLIENT = {
    b'{"type":"join","client":"c/1","host":"box","slots":2,"holding":{"x":[0,3]},'
    b'"command":"","has":[],"slot_values":[],"is_serial":false}\n': work.Join("c/1", "box", 2, {"x": [0, 3]}),
    b'{"type":"report","number":2,"results":[["x",0,1,"failed","3",9.0,0.5,3,2,0]],"window":5,"slots":1,'
    b'"parked":0,"obstacle":null,"size":5}\nouter': work.Report(
        2, [work.Result("x", 0, 1, "failed", "3", 9.0, 0.5, b"out", b"er")], 5, 1
    ),
    b'{"type":"report","number":3,"results":[["x",0,2,"done","0",9.0,0.5,0,0,6,0.25,4096]],"window":0,"slots":0,'
    b'"parked":0,"obstacle":null,"size":6}\n1\n"b"\n': work.Report(
        3, [work.Result("x", 0, 2, "done", "0", 9.0, 0.5, values=b'1\n"b"\n', facts=work.Facts(0.25, 4096))]
    ),
    b'{"type":"piece","number":4,"lease":"x","index":1,"offset":8,"size":2}\nab': work.Piece(
        4, "x", 1, 8, b"ab"
    ),
    b'{"type":"bye"}\n': work.Bye(),
    b'{"type":"ping"}\n': work.Ping(),
}
FROM_SERVER = {
    b'{"type":"lease","lease":"x","timeout":null,"details":{},"size":2}\na\n': work.LeaseMessage("x", [b"a"]),
    b'{"type":"lease","lease":"x","timeout":1.5,"details":{"1":{"id":"k"}},"may_halt":true,"size":4}\n'
    b"a\nb\n": work.LeaseMessage("x", [b"a", b"b"], 1.5, {1: {"id": "k"}}, True),
    b'{"type":"ack","number":2}\n': work.Ack(2),
    b'{"type":"stop","lease":"x","indexes":[1]}\n': work.StopRuns("x", [1]),
    b'{"type":"recall"}\n': work.Recall(),
    b'{"type":"drained","failed":0}\n': work.Drained(0),
    b'{"type":"closing"}\n': work.Closing(),
    b'{"type":"closing","failed":0,"drained":false}\n': work.Closing(0, False),
    b'{"type":"pong"}\n': work.Pong(),
}


@pytest.mark.parametrize(("data", "typed"), (FROM_CLIENT | FROM_SERVER).items())
def test_each_message_is_written_and_read_back(data, typed):
    assert encode_message(typed.frame()) == data
    read = work.read_from_server if data in FROM_SERVER else type(typed).read
    assert list(map(read, Decoder().feed(data))) == [typed]


@pytest.mark.parametrize(
    "message",
    [
        Message("lease", {"lease": "x", "timeout": "soon"}),
        Message("lease", {"lease": "x", "details": {"first": {}}}),
        Message("lease", {"lease": "x", "details": {"0": []}}),
        Message("lease", {"lease": "x", "details": {"0": {"attempt": "2"}}}),
        Message("stop", {"lease": "x", "indexes": [[0]]}),
        Message("ack"),
        Message("closing", {"failed": "many"}),
    ],
    ids=str,
)
def test_a_malformed_message_from_the_server_is_refused(message):
    with pytest.raises(ProtocolError):
        work.read_from_server(message)
