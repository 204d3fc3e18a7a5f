"""The journal and the other files of the state folder."""

import contextlib
import json

from teaqueue.errors import Refused
from teaqueue.storage.address import read_address
from teaqueue.storage.history import parse_row
from teaqueue.storage.journal import encode_records
from tests.simulation.rig import QUEUE, RESULTS, Rig

STATE = "/work/.teaqueue/queue.txt/"


def check(data):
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


SEEDS = [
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
]
