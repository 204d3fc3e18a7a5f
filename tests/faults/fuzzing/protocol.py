"""The server's side of the protocol."""

import contextlib

from teaqueue.protocol.frames import Decoder, ProtocolError
from tests.simulation.rig import RESULTS, Inbox, Rig


def _lease_id():
    rig = Rig(b"a\n", results=RESULTS).start()
    return next(iter(rig.client().running))[0].encode()


def check(data):
    rig, inbox = (
        Rig(b"a\nb #tq: id=x\nc #tq: retries=1 needs=gpu\nd #tq: barrier\n", results=RESULTS).start(),
        Inbox(),
    )
    with contextlib.suppress(ProtocolError):
        for message in Decoder().feed(data):
            rig.requests.handle(inbox, message)
            rig.turn(0.05)
    rig.requests.disconnected(inbox, "silent")
    rig.turn(0.05)


SEEDS = [
    b'{"type":"join","client":"c/1","host":"h","slots":2,"holding":{"x":[0]}}\n'
    b'{"type":"report","number":1,"window":3,"slots":2,"results":[]}\n'
    b'{"type":"report","number":2,"window":0,"results":[["%s",0,2,"failed","1",1.5,0.1,1,0]],"size":1}\nx{"type":"bye"}\n'
    % _lease_id(),
    b'{"type":"join","client":"c/1","host":"h","slots":1,"has":["gpu"],"is_serial":true}\n'
    b'{"type":"report","number":1,"window":3,"parked":1,"obstacle":"o","results":[]}\n'
    b'{"type":"piece","number":2,"lease":"%s","index":0,"offset":0,"size":1}\n1'
    b'{"type":"report","number":3,"window":0,"results":[["%s",0,2,"done","0",1.5,0.1,0,0,3,1,2,0,0,0,null,1]],"size":3}\n\n2\n'
    % (_lease_id(), _lease_id()),
    b'{"type":"get","id":"x"}\n{"type":"configure","settings":{"at_once":1,"per":"{}"}}\n{"type":"jobs","count":2}\n'
    b'{"type":"results"}\n{"type":"peek","ids":["x"],"seen":{"r":1}}\n{"type":"claim","file":"f","line":"a"}\n',
    b'{"type":"add","front":true,"unique":false,"request":"r","size":12}\nd #tq: id=x\n'
    b'{"type":"cancel","ids":["x"],"match":"a"}\n',
    b'{"type":"list","states":["waiting"],"offset":1,"limit":1,"meta":{},"search":"a"}\n{"type":"more"}\n{"type":"history","last":1,"output":true}\n',
    b'{"type":"state","hint":["g",1],"log_offset":0,"size":2}\na\n{"type":"restore","state":"done","size":2}\nz\n{"type":"wait"}\n{"type":"redo","all":true}\n',
]
