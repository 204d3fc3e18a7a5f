"""Messages as bytes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teaqueue.protocol.frames import Decoder, Message, ProtocolError, encode_message


@given(
    st.lists(st.builds(Message, st.text(), st.dictionaries(st.sampled_from("ab"), st.text()), st.binary())),
    st.integers(1, 50),
)
def test_messages_survive_any_cutting_of_the_stream(messages, size):
    data, decoder = b"".join(map(encode_message, messages)), Decoder()
    assert [
        found for start in range(0, len(data), size) for found in decoder.feed(data[start : start + size])
    ] == messages


@pytest.mark.parametrize(
    "data",
    [b"x" * (33 << 20), b'{"type":"add","size":9999999999}\n', b"[]\n", b"GET / HTTP/1.1\n"],
    ids=range(4),
)
def test_a_message_past_a_limit_is_refused_before_it_is_read(data):
    with pytest.raises(ProtocolError):
        list(Decoder().feed(data))
