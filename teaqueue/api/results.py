"""Finding and reading a results file."""

import os

from teaqueue.api.caller import Caller
from teaqueue.errors import Refused, Say, explain
from teaqueue.protocol.results import GetResults, ResultsReply
from teaqueue.storage.disk import Disk
from teaqueue.storage.result_reading import ResultReader


def locate(caller: Caller) -> ResultsReply:
    """The file that the queue last kept its results in, which is complete by then. Its path is never None."""
    reply = ResultsReply.read(caller.call(GetResults().frame()))
    if reply.path is None:
        raise Refused(
            "this queue has kept no results. Run it with --results FILE, or name a file of results."
        )
    if not reply.is_written:
        raise Refused(
            f"{reply.path} does not exist. It was moved or deleted. Name the file that has the rows."
        )
    if caller.paths is None and reply.host != os.uname().nodename:
        raise Refused(f"the results are on {reply.host}. Run this there, or name a copy of {reply.path}.")
    return reply


def open_results(path: str | os.PathLike[str], say: Say) -> ResultReader:
    name = os.fspath(path)
    try:
        reader = Disk().open(name)
    except OSError as error:
        raise Refused(f"cannot read {explain(error)}. Name the file that --results was given.") from None
    return ResultReader(reader, name, lambda text: say("alert", text))
