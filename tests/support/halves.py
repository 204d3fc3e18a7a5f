"""Doing a queue in two goes, with a Ctrl-C between them."""

import signal

from tests.support.folder import wait_for


def stop_half_way(here, words, is_served, is_waiting):
    """The worker must wait at some line for as long as hold/half exists, and `is_waiting` says that it does."""
    here.hold("half")
    if is_served:
        here.server()
    first = here.client(*words) if is_served else here.start("teaqueue", "run", *words)
    wait_for(is_waiting)
    first.send_signal(signal.SIGINT)
    first.says("Letting running lines finish")
    here.release("half")
    return first.ends(0 if is_served else 130)


def go_on(here, words, is_served, code):
    last = here.client("--exit-when-done", *words) if is_served else here.start("teaqueue", "run", *words)
    return last.ends(code, seconds=200)
