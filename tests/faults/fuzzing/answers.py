"""What a --stream worker prints."""

from teaqueue.client.jobs import Delivery
from teaqueue.client.processes.answers import Unanswered
from teaqueue.protocol.work import LeaseMessage
from tests.faults.fuzzing.common import pieces_of


def check(data):
    """The lines that it was sent, a NUL, and its output."""
    sent, _, output = data.partition(b"\0")
    texts = list(filter(None, sent.split(b"\n")))[:50]
    for keeps_results in (False, True):
        expected = _one_by_one(texts, output, keeps_results)
        for pieces in ([output], pieces_of(output)):
            assert _read(texts, pieces, keeps_results) == expected


def _read(texts, pieces, keeps_results):
    unanswered, answers, printed = Unanswered(), [], b""
    unanswered.add(list(Delivery(LeaseMessage("l", texts, keeps_results=keeps_results), 0).jobs()))
    for piece in pieces:
        reading = unanswered.read(piece, unread=())
        results = reading.results or [None] * len(reading.jobs)
        answers += [(job.position, result) for job, result in zip(reading.jobs, results, strict=True)]
        printed += reading.printed
    return answers, printed + unanswered.take_partial(), sorted(job.position for job in unanswered)


def _one_by_one(texts, output, keeps_results):
    """A row answers the longest open line that it is, or that it starts with before a tab."""
    waiting, answers, printed = dict(enumerate(texts)), [], []
    *rows, rest = output.split(b"\n")
    for row in rows:
        fitting = [
            at for at, text in waiting.items() if row in (text, text + b"\r") or row.startswith(text + b"\t")
        ]
        if not fitting:
            printed.append(row)
            continue
        text = waiting.pop(at := max(fitting, key=lambda at: len(waiting[at])))
        result = row[len(text) + 1 :] if row.startswith(text + b"\t") else None
        answers.append((at, result))
        printed += [result] * (result is not None and not keeps_results)
    return answers, b"\n".join([*printed, rest]), list(waiting)


SEEDS = [b"a\nb\nc\0a\nb\nc\n", b"a\nb\0a\t1\nb\t\n", b"a\na\tb\na\nc\0noise\na\tb\tc\nc\r\na\t1\na\na\nhalf"]
STRETCH_BYTES = 100_000
