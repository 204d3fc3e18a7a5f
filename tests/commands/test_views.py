"""What status and top say of failures, of waiting, and of a queue that does not answer."""

import re

from tests.support.folder import wait_for


def test_a_finished_run_still_has_its_reasons_and_its_slowest_lines(here):
    here.fill("in/a.txt", "in/b.txt", "fine")
    code = "[ $0 = fine ] || { printf '\\033[31mcannot open %s\\033[0m\\n\\n' $0 >&2; exit 3; }"
    here.teaqueue("run", "sh", "-c", code, "{}", code=1)
    status, top = here.teaqueue("status").out, here.teaqueue("top").out
    assert "finished" in status and "2 lines failed with exit 3: cannot open {}\n" in status
    assert re.search(r"exit 3 .* in/b.txt  cannot open in/b.txt", top) and re.search(
        r"Slowest lines 3\n", top
    )


def test_status_and_top_say_why_lines_wait_and_what_each_client_has(here):
    here.fill("http://a/1", "http://a/2", "http://a/3", "http://b/1 #tq: needs=tpu", "last #tq: barrier")
    here.hold("all")
    here.server("--per", "{host}", "--at-once", "1")
    here.client("-j2", "--has", "gpu", "--slot-var", "GPU=4,5", "./worker")
    wait_for(lambda: len(here.status()["waits"]) == 3)
    status, top = here.teaqueue("status").out, here.teaqueue("top", env={"COLUMNS": "200"}).out
    for reason in (
        "1 line waits: no client has tpu",
        "2 lines wait: the limit is --at-once 1",
        "the barrier `last`",
    ):
        assert reason in status and reason in top
    assert re.search(r"has gpu; .*4.*5", top) and re.search(r"a  1 of 1 at once, 2 waiting", top)
    assert "last  barrier, waiting for 4 lines above" in top


def test_a_queue_that_cannot_be_had_does_not_hide_the_others(here):
    here.fill("a", name="good.txt"), here.fill("b", name="frozen.txt")
    here.server("frozen.txt").freeze()
    status = here.teaqueue("status", "frozen.txt", "good.txt", code=2)
    assert re.search(r"good.txt +1 ", status.out) and "Ctrl-Z" in status.err
    top = here.teaqueue("top", "frozen.txt", "good.txt", code=2).out
    assert "Ctrl-Z" in top and "0 done, 0 failed, 1 left" in top
