"""A watched queue whose server stands still."""

from teaqueue import Queue
from teaqueue.api import watching
from tests.support.folder import wait_for


def test_a_long_silence_earns_a_server_no_more_patience_the_next_time(here):
    here.fill("a")
    server = here.server()
    watched = watching.Watched(Queue(host=f"localhost:{here.port()}"))
    wait_for(lambda: watched.look().status)
    for _ in range(2):
        server.freeze()
        watched.changed()
        assert watched.look().headline == "not answering"
        server.thaw()
        wait_for(lambda: watched.look().status)
