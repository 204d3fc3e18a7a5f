"""What a peer can cost the server, and the protocol as docs/protocol.md shows it."""

import contextlib
import json
import os
import re
import socket
import ssl
import struct
import time

import psutil
import pytest

from teaqueue.errors import Refused
from teaqueue.net.channel import Channel, tune
from teaqueue.net.tls import context_for
from teaqueue.protocol.frames import Message, check_version
from teaqueue.server.network import HANDSHAKE_SECONDS, MAX_STRANGERS
from tests.support.folder import PATIENCE, ROOT, wait_for


def dial(here, context=None):
    plain = socket.create_connection(("127.0.0.1", here.port()), PATIENCE)
    return (
        (context or context_for(os.environ["TEAQUEUE_TOKEN"], is_server=False))
        .wrap_socket(plain)
        .makefile("rwb", 0)
    )


def is_closed(connection):
    with contextlib.suppress(ConnectionError):
        while connection.recv(4096):
            pass
    return True


@pytest.mark.parametrize("token", [None, "another token"])
def test_a_peer_that_skips_its_own_check_still_learns_nothing(here, token):
    here.fill("secret")
    here.server()
    context = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if token is None else context_for.__wrapped__(token, False)
    )
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    heard = b""
    with contextlib.suppress(OSError):
        peer = dial(here, context)
        peer.write(b'{"type":"hello","version":2}\n{"type":"cancel","all":true}\n')
        heard = peer.read()
    assert heard == b"" and here.listed() == ["secret"]


def test_idle_and_slow_connections_are_bounded_and_stall_nobody(here):
    here.fill("a")
    server = psutil.Process(here.server().pid)
    quiet = server.num_fds()
    with contextlib.ExitStack() as stack:
        strangers = [
            stack.enter_context(socket.create_connection(("127.0.0.1", here.port()), HANDSHAKE_SECONDS + 10))
            for _ in range(400)
        ]
        strangers[-1].sendall(b"\x16\x03\x01\x02\x00")
        strangers[-2].sendall(b"GET / HTTP/1.1\r\n\r\n")
        slow = dial(here)
        slow.write(b'{"type":"hello","version":2}\n{"type":"add","size":100}\nhalf')
        assert here.client("--exit-when-done", "cat").ends().out == "a\n"
        assert server.num_fds() <= quiet + MAX_STRANGERS + 10
        assert all(map(is_closed, strangers))
    wait_for(lambda: server.num_fds() <= quiet + 10)


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b'{"type":"hello","version":1}\n', "protocol version 1"),
        (b'{"type":"hello","version":2}\n{"type":"add","size":2000000000}\n', "1 GiB"),
        (b'{"type":"hello","version":2}\nnonsense\n', "JSON"),
        (b'{"type":"hello","version":2}\n{"type":"fly"}\n', "not a request"),
        (
            b'{"type":"hello","version":2}\n{"type":"report","number":1,"window":1,"results":[[1]]}\n',
            "malformed",
        ),
    ],
)
def test_a_bad_message_gets_its_reason_and_ends_only_that_connection(here, sent, cause):
    here.fill("a")
    here.server()
    peer = dial(here)
    peer.write(sent)
    assert cause in json.loads(peer.read().splitlines()[-1])["message"]
    assert here.listed() == ["a"]


def test_a_client_names_a_server_of_another_version():
    with pytest.raises(Refused, match="server speaks protocol version 7"):
        check_version(Message("hello", {"version": 7}), "server")


HELLO = Message(
    "hello",
    {"version": 2, "queue": "q", "path": "q", "done": "d", "host": "h", "listen": "", "lost_after": 600.0},
)


def be_the_server_of(here, *words):
    """Returns a real client, and our end of its connection."""
    context = context_for(os.environ["TEAQUEUE_TOKEN"], is_server=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        client = here.client("--host", f"127.0.0.1:{listener.getsockname()[1]}", *words)
        tune(plain := listener.accept()[0])
        return client, Channel(context.wrap_socket(plain, server_side=True))


def say(server, *messages):
    for message in messages:
        server.queue(message)
    server.write()


@pytest.mark.parametrize(
    "words", [[Message("drained", {"failed": 1}), Message("closing")], [Message("closing", {"failed": 1})]]
)
def test_a_client_that_cannot_write_still_hears_the_servers_last_words(here, words):
    client, server = be_the_server_of(here, "--exit-when-done", "cat")
    client.freeze()
    say(server, HELLO, *words)
    server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Close by reset.
    server.close()
    assert "Waiting" not in client.thaw().ends(1).err


def test_one_slot_lets_no_lease_overtake_the_lines_that_it_has_handed_back(here):
    def next_report(is_wanted):
        while (message := server.next_message(deadline)).kind != "report" or not is_wanted(message.fields):
            pass
        return message.fields

    def returns(lease):
        return lambda report: any((row[0], row[3]) == (lease, "returned") for row in report["results"])

    here.hold("a")
    (_, server), deadline = be_the_server_of(here, "./worker"), time.monotonic() + PATIENCE
    say(server, HELLO, Message("lease", {"lease": "0"}, b"a\n"))
    here.reaches("started", 1)
    say(server, Message("lease", {"lease": "first"}, b"b\n"))
    assert next_report(returns("first"))["window"] == 0
    here.release("a")
    next_report(lambda report: report["results"])
    say(server, Message("lease", {"lease": "under way"}, b"c\n"))
    say(server, Message("ack", {"number": next_report(returns("under way"))["number"]}))
    next_report(lambda report: report["window"])
    assert here.lines("started") == ["a"]


@pytest.mark.parametrize("is_drained", [True, False])
def test_a_peer_that_has_not_joined_yet_learns_whether_the_queue_was_drained(here, is_drained):
    here.fill("bad")
    server, peer = here.server("--exit-when-done"), dial(here)
    peer.readline()
    if is_drained:
        here.client()
    else:
        server.terminate()
    assert json.loads(peer.readline()) == {"type": "closing"} | (
        {"failed": 1, "drained": True} if is_drained else {}
    )


def test_the_conversation_in_the_manual(here):
    here.fill("talk.webm", "intro.webm #tq: id=intro")
    here.server()
    peer, names = dial(here), {}
    transcript = re.search(r"```text\n(.*?)```", (ROOT / "docs/protocol.md").read_text(), re.DOTALL)[1]
    for row in transcript.splitlines():
        speaker, text = row[0], row[3:]
        if speaker == "C":
            peer.write(text.replace("<lease>", names.get("lease", "")).encode() + b"\n")
        else:
            heard = peer.readline().decode().rstrip("\n")
            match = re.fullmatch(re.sub(r"<(\w+)>", r'(?P<\1>[^"]*)', re.escape(text)), heard)
            assert match, (text, heard)
            names |= match.groupdict()
    assert here.lines("done.txt") == ["talk.webm"] and here.listed() == ["outro.webm", "intro.webm"]
