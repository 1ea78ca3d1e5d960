"""The frames between Backedge and the probe."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backedge.errors import BackedgeError
from backedge.model import ABSENT, Object, Unknown, wire
from backedge.model.codec import Packed
from backedge.model.packing import pack
from backedge.model.protocol import CheckpointAddress, Edit, Fork, Loaded, Program, Run, Start
from backedge.model.records import PackedCheckpoint, PackedNote
from backedge.probe.code.describe import describe, with_sources
from support import graphs

ODD = [Object("m", "C", {"value": b"\xff"}), Unknown("why"), ABSENT, {1: "\ud800\n", "\udcff": 2}, 2**70, float("inf")]


@pytest.mark.parametrize(
    "message",
    [
        Run("t", Start({"$": "tuple", "items": [1]}), visits={("a", "b"): 2}, run_id="r"),
        Run("t", Fork(CheckpointAddress("c"), (Edit("n", ODD),))),
        Loaded(Program("app.py", "db"), with_sources(describe(graphs.nested().compile()))),
    ],
)
def test_a_message_comes_back_the_same_however_its_frame_is_split(message):
    frame, decoder = wire.encode(message), wire.Decoder()
    assert repr([each for byte in frame for each in decoder.feed(bytes([byte]))]) == repr([message])


@pytest.mark.parametrize("name", ["os.system", "Object", "Nothing", 3])
def test_only_the_protocols_own_classes_are_built(name):
    body = pack([name, {}])
    with pytest.raises(BackedgeError, match="cannot be read"):
        wire.Decoder().feed(len(body).to_bytes(8, "big") + body)


def test_what_json_cannot_hold_is_refused_by_name():
    with pytest.raises(BackedgeError, match="A set cannot be sent"):
        wire.encode(Run("t", Start({1})))


def test_a_frame_that_its_sender_did_not_finish_is_dropped():
    first, second = (Run("t", Start(number)) for number in (1, 2))
    assert wire.Decoder().feed(wire.encode(first) + wire.encode(second)[:-3]) == [first]


def checkpoint(value):
    return PackedCheckpoint("", "c", None, {}, Packed("msgpack", pack({})), {"log": Packed("msgpack", pack(value))}, [])


def sent(sender, records):
    return wire.encode(wire.Records(sender.encode(records)))


@given(st.lists(st.lists(st.sampled_from(["a", "b" * 200]), max_size=20) | st.text("ab").map(lambda text: text * 100)))
def test_records_come_back_whole_whatever_came_before_in_their_place(values):
    sender, receiver = wire.RecordCodec(), wire.RecordCodec()
    for value in values:
        records = [checkpoint(value), PackedNote("c", "Call", b"\x80", {"prompt": pack(value)}, "model")]
        (message,) = wire.Decoder().feed(sent(sender, records))
        assert [*receiver.decode(message.items)] == records


def test_a_conversation_is_sent_as_what_it_has_gained():
    sender, chat = wire.RecordCodec(), [f"{number} " + "word " * 200 for number in range(40)]
    assert max(len(sent(sender, [checkpoint(chat[:length])])) for length in range(1, 41)) < 1200
