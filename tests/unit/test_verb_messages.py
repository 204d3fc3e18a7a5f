"""The typed requests and replies: their exact bytes, and what reading them refuses."""

import pytest

from teaqueue.protocol import events, replies, requests
from teaqueue.protocol.frames import Decoder, Message, ProtocolError, encode_message
from teaqueue.protocol.hello import ClientHello, ServerHello
from teaqueue.protocol.history import ListHistory
from teaqueue.protocol.requests import Choice

CHOICE = Choice(ids=("x",), body=b"a\n")
CHOSEN = '"exact":false,"ids":["x"],"match":null,"all":false,"size":2}\na'


@pytest.mark.parametrize(
    ("typed", "wire"),
    [
        (ClientHello(boot="b"), '"hello","version":2,"boot":"b"}'),
        (
            ServerHello(1, "id", "/q", "box", "::", "/d", 30.0),
            '"hello","version":1,"queue":"id","path":"/q","host":"box","listen":"::","done":"/d","lost_after":30.0}',
        ),
        (
            requests.Add(b"a\n", True, False, "r"),
            '"add","front":true,"unique":false,"request":"r","size":2}\na',
        ),
        (requests.Restore("done"), '"restore","state":"done"}'),
        (requests.Cancel(True, CHOICE), '"cancel","running":true,' + CHOSEN),
        (requests.Redo("r", CHOICE), '"redo","request":"r",' + CHOSEN),
        (requests.Front(CHOICE), '"front",' + CHOSEN),
        (
            ListHistory(last=1, choice=CHOICE),
            '"history","failed":false,"output":false,"last":1,'
            + CHOSEN.replace('"size"', '"facts":false,"size"'),
        ),
        (
            requests.ListLines(("held",)),
            '"list","states":["held"],"meta":{},"search":null,"offset":0,"limit":null}',
        ),
        (requests.GetState(b"a\n", 3), '"state","log_offset":3,"hint":null,"size":2}\na'),
        (requests.Subscribe(), '"events"}'),
        (replies.Ok(), '"ok"}'),
        (replies.Error("no"), '"error","message":"no"}'),
        (replies.Error("no", busy=False), '"error","message":"no","busy":false}'),
        (replies.Count(1), '"ok","count":1}'),
        (replies.Count(1, running=0), '"ok","count":1,"running":0}'),
        (replies.AddReply(2, 0, 0), '"ok","added":2,"replaced":0,"skipped":0}'),
        (
            replies.AddReply(1, 0, 0, 9, None, b"a\n"),
            '"ok","added":1,"replaced":0,"skipped":0,"log_offset":9,"hint":null,"size":2}\na',
        ),
        (replies.StateReply("done"), '"ok","state":"done"}'),
        (replies.ListPage("held", {}, b"a\n"), '"page","state":"held","notes":{},"size":2}\na'),
        (
            events.DoneEvent(time=1.5, body=b"a\n", host="box", seconds=2.0),
            '"event","event":"done","time":1.5,"host":"box","seconds":2.0,"size":2}\na',
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_message_has_these_bytes_and_reads_back(typed, wire):
    data = encode_message(typed.frame())
    assert data.decode() == '{"type":' + wire + "\n"
    (received,) = Decoder().feed(data)
    assert type(typed).read(received) == typed


def test_absent_null_and_unknown_fields_are_no_fault():
    message = Message("cancel", {"running": None, "colour": "red"}, b"a\n")
    assert requests.Cancel.read(message) == requests.Cancel(False, Choice(body=b"a\n"))
    assert events.read_event(Message("event", {"event": "new", "time": 1})) == events.Event("new", 1)


@pytest.mark.parametrize(
    ("kind", "fields", "reason"),
    [
        (requests.Restore, {}, "lacks its 'state'"),
        (requests.Add, {"request": 7}, "wrong kind of 'request'"),
        (requests.Retry, {"ids": "x"}, "wrong kind of 'ids'"),
        (requests.ListLines, {"limit": 1.5}, "wrong kind of 'limit'"),
    ],
)
def test_a_missing_or_mistyped_field_is_named(kind, fields, reason):
    with pytest.raises(ProtocolError, match=reason):
        kind.read(Message("verb", fields))
