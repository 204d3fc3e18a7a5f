"""results."""

import os

from teaqueue.engine.engine import Engine
from teaqueue.engine.verbs.status import board_to_report
from teaqueue.protocol.results import GetResults, ResultsReply


def results(engine: Engine, _: GetResults) -> ResultsReply:
    board_to_report(engine)
    if engine.ledger.unsaved:
        engine.commit()
    disk, file = engine.world.disk, engine.recorder.results.file if engine.recorder.results else None
    path, is_written = (disk.current(file.path), disk.stamp(file.path) is not None) if file else (None, False)
    return ResultsReply(path, os.uname().nodename, is_written, sum(engine.counts().values()))
