"""From a command line to an exit code. Every refusal ends here as a message and exit code 2."""

import contextlib
import os
import sys
from typing import NoReturn

from teaqueue.cli.shared import exit_codes
from teaqueue.cli.shared.output import tell
from teaqueue.cli.shared.syntax import Command
from teaqueue.cli.verbs import VERBS, find
from teaqueue.client.shortage import shortage_behind
from teaqueue.errors import TeaqueueError, explain


def _run(program: str) -> object:
    verb, words = program.removeprefix("teaqueue-"), sys.argv[1:]
    module: str | None = verb
    if verb == program:
        verb, *words = words or [""]
        module = VERBS.get(verb)
    is_completing = f"_{program}_COMPLETE".upper().replace("-", "_") in os.environ
    command = find(module, verb) if module and not is_completing else None
    if isinstance(command, Command) and (values := command.read(words)) is not None:
        return command.call(**values)
    from teaqueue.cli import tree

    return tree.run(program)


def _exit_code(program: str) -> int:
    try:
        return code if isinstance(code := _run(program), int) else exit_codes.FINE
    except TeaqueueError as error:
        tell(str(error))
    except KeyboardInterrupt:
        tell("", lead="")  # The terminal has echoed ^C.
        return exit_codes.INTERRUPTED
    except BrokenPipeError:  # One that the command did not expect has cut its work short.
        return exit_codes.PIPE_CLOSED
    except OSError as error:
        tell(explain(error))
    except Exception as error:
        if not (reason := shortage_behind(error)):
            raise
        tell(reason)
    return exit_codes.REFUSED


def dispatch(program: str) -> NoReturn:
    # Fill any of stdin, stdout and stderr that is closed, or the next file opened would get a worker's output.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    code = _exit_code(program)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, AttributeError):
            stream.flush()
    os._exit(code)  # A normal exit would free a million lines one by one. All is on disk already.
