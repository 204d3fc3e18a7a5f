"""Coverage-guided fuzzing of our own parsers: python -m tests.faults.fuzz TARGET -runs=100000"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["teaqueue"]):
    from teaqueue.core import result_rows
    from teaqueue.core.columns import PLAIN
    from teaqueue.core.failures import last_line
    from teaqueue.core.line_groups import LineGroups
    from teaqueue.core.lines import describe, key_of, split_lines
    from teaqueue.errors import Refused
    from teaqueue.protocol.frames import Decoder, ProtocolError
    from teaqueue.storage.address import read_address
    from teaqueue.storage.history import parse_row
    from teaqueue.storage.journal import encode_records
    from teaqueue.storage.result_reading import ResultReader
    from tests.simulation.disk import FakeReader, File
    from tests.simulation.rig import QUEUE, RESULTS, Inbox, Rig

STATE = "/work/.teaqueue/queue.txt/"


def options(data):
    for line in split_lines(b"text #tq: " + data.replace(b"\0", b"")):
        json.dumps(describe(line))
        assert key_of(key_of(line)) == key_of(line) or len(line) > 20_000


def protocol(data):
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


def state(data):
    """As every state file, and as records whose digests are right, which no accident would produce."""
    rig = Rig(b"a\nb\n", results=RESULTS).start()
    rig.client()
    rig.kill()
    parse_row(data)
    records = []
    for row in data.split(b"\n"):
        with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError):
            kind, fields, *lines = json.loads(row)
            records.append((kind, fields, [line.encode() for line in lines]))
    tail = b"".join(encode_records(records)) if records else data
    rig.disk.user_saves(STATE + "journal", rig.disk.content(STATE + "journal") + tail, in_place=True)
    for name in ("address", "history.tsv", "cancelled.txt", "output-1.txt", "facts.txt", "added.tsv"):
        rig.disk.user_saves(STATE + name, data, in_place=True)
    read_address(rig.disk, rig.paths)
    with contextlib.suppress(Refused):
        rig.restart()
        for verb in ("status", "history", "list", "get"):
            rig.ask(verb, output=True, facts=True, id="x")
    # An add that waits may rightly rewrite the file, and move or remove the lines that the records name.
    is_rewritten = any(kind == "defer" for kind, _, _ in records)
    named = {line for _, _, lines in records for line in lines} if is_rewritten else set()
    kept = [line for line in (b"a", b"b") if line not in named]
    assert [line for line in rig.lines(QUEUE) if line not in named][: len(kept)] == kept


def results(data):
    """As a worker's output, as a results file, and as a line or a template of --per."""
    assert result_rows.printed(result_rows.of_output(data)) == data
    last_line(data)
    reader = ResultReader(FakeReader(None, File(1, data)), "r.jsonl")
    for read in (reader.printed, reader.rows):
        with contextlib.suppress(Refused):
            list(read())
    template, _, line = data.replace(b"\0", b"").partition(b"\n")
    with contextlib.suppress(Refused):
        LineGroups(template.decode(errors="replace"), PLAIN).of([line])


def _lease_id():
    rig = Rig(b"a\n", results=RESULTS).start()
    return next(iter(rig.client().running))[0].encode()


SEEDS = {
    "options": [
        b"priority=9 timeout=1h30m id='a b' at=2027-03-01T09:00+01:00 retries=3 hold meta.k=v",
        b"needs=gpu,big slots=2 barrier",
        b'cron="*/5 9 L * 1#2"',
    ],
    "protocol": [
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
    ],
    "results": [
        b'{"n":2,"line":"b","result":"Yg==","encoding":"base64"}\n{"n":1,"line":"a","id":"7","result":{"k":[1]}}\n',
        b'{"result": "\\u00e9", "n": 1, "newline": false}\r\n{"n":3,"line":"c","result":"cut',
        b'{host}{user/.}\n{"user": "a/b.c", "url": "https://me@[::1]:81/x"}',
    ],
    "state": [
        b'["lease",{"id":"l","client":"c/1","host":"h","at":1,"copies":[0,1],"widths":[2,1],"numbers":[1,2]},"b","b"]\n'
        b'["rows",{"upload":"upload-1","upload_size":3},"{}"]\n["numbers",{"values":[[3]]},"a"]\n["next_number",{"number":9}]\n'
        b'["failures",{"values":[["failed",1,"h","why",true]]},"b"]\n["results_end",{"mark":[0,"",0]}]\n'
        b'["note",{"name":"force","value":{"settings":{"rate":1},"has_others":true,"ended_at":null}}]',
        b'47 ["cat",[[40,1,2,3,{"output":[1,0,9],"rows":[0,9]}]]]\n1.5\ta #tq: id=x\n',
        b'["lease",{"id":"l","client":"c/1","host":"h","at":1,"states":"12"},"x","y"]\n["state",{"lease":"l","span":[0,1],"state":0}]\n'
        b'["tries",{"values":[[1,2.5]]},"b"]\n["fail",{},"b"]\n["log_end",{"mark":[0,"",0]}]\n["note",{"name":"paused","value":true}]',
        b'["defer",{"front":false,"unique":false,"at":1,"as_is":false},"c"]\n["change",{"ends":[1,1]},"a","d"]\n'
        b'["drop",{},"old"]\n["note",{"name":"seen","value":"seen-1"}]\n["note",{"name":"stamp","value":[1,4,1]}]',
        b"2027-01-01T00:00:00.000Z\t0.1\tdone\t0\thost\t1\ta\n",
        b'{"host":"h","listen":"::","port":1,"pid":1,"queue_id":"q","home":{"path":"/work/.teaqueue/queue.txt"}}',
    ],
}

if __name__ == "__main__":
    name = sys.argv.pop(1)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[name]):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, corpus], globals()[name])
        atheris.Fuzz()
