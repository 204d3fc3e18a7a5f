"""Faults between real hosts, made with nftables."""

import pytest

from tests.support.folder import is_alive, wait_for
from tests.support.hosts import needs_hosts

pytestmark = needs_hosts


def pair(here, hosts, lost_after):
    """Host 1 is running `a`, and an idle client on host 2 would take it."""
    here.fill("a")
    here.hold("a")
    server = here.start(*hosts.on(0), "teaqueue-server", "--public", "--lost-after", lost_after).says(
        "Serving"
    )
    joining = ["teaqueue-client", "--host", hosts.addresses[0], "sh", "-c", "echo $$ >> pids; exec ./worker"]
    first = here.start(*hosts.on(1), *joining)
    here.reaches("started", 1)
    here.start(*hosts.on(2), *joining).says("Joined")
    return server, first


def test_a_partition_shorter_than_lost_after_repeats_nothing(here, hosts):
    server, _ = pair(here, hosts, "30")
    hosts.cut_off(1)
    here.append("b")
    here.reaches("done.txt", 1)
    here.release("a")
    here.reaches("finished", 2)
    hosts.mend(1)
    assert here.reaches("done.txt", 2) == ["b", "a"] and here.lines("started") == ["a", "b"]
    assert "will run again" not in server.err


def test_after_a_longer_partition_the_line_goes_to_another_and_the_first_run_is_stopped(here, hosts):
    pair(here, hosts, "2")
    hosts.cut_off(1)
    first, second = here.reaches("pids", 2)
    hosts.mend(1)
    wait_for(lambda: not is_alive(first))
    assert is_alive(second)
    here.release("a")
    assert here.reaches("done.txt", 1) == here.lines("finished") == ["a"]


@pytest.mark.parametrize("fault", ["reset", "half-open"])
def test_a_broken_connection_is_replaced_in_time_to_keep_the_line(here, hosts, fault):
    server, first = pair(here, hosts, "9")
    sockets = here.start(*hosts.on(1), "ss", "-Htn", "state", "established").ends().out
    port = sockets.split()[2].rpartition(":")[2]
    if fault == "reset":
        hosts.filter(0, incoming=f"tcp sport {port} reject with tcp reset")
    else:  # The server never learns that the client has given the connection up.
        hosts.filter(0, incoming=f"tcp sport {port} drop")
    first.says("The server is back")
    here.release("a")
    assert here.reaches("done.txt", 1) == here.lines("started") == ["a"]
    assert "will run again" not in server.err


def test_a_server_on_loopback_is_diagnosed_from_another_host(here, hosts):
    here.fill("a")
    here.start(*hosts.on(0), "teaqueue-server").says("Serving")
    here.start(*hosts.on(1), "teaqueue-client", "--host", hosts.addresses[0], "cat").says("--public")
    renamed = [*hosts.on(1), "unshare", "--uts", "sh", "-c", "hostname other; exec teaqueue-client cat"]
    here.start(*renamed).says("on loopback only")
