"""The JSON between Backedge and the probe."""

import io
import json

import pytest

from backedge.errors import BackedgeError
from backedge.model import ABSENT, Object, Unknown, wire
from backedge.model.protocol import Edit, Loaded, Program, Run, Start
from backedge.probe import checkin
from backedge.probe.describe import describe
from support import graphs


@pytest.mark.parametrize(
    "message",
    [
        Run("t", Start({"$": "tuple", "items": [1]}), visits={("a", "b"): 2}, run_id="r"),
        Edit("n", [Object("m", "C", {"value": b"\xff"}), Unknown("why"), ABSENT, {1: "\ud800\n"}, 2**70, float("inf")]),
        Loaded(Program("app.py", "db"), describe(graphs.nested().compile())),
    ],
)
def test_a_message_comes_back_the_same_from_one_line_of_json(message):
    line = wire.encode(message)
    assert (line.count(b"\n"), type(json.loads(line))) == (1, dict)
    assert repr(wire.decode(line)) == repr(message)


@pytest.mark.parametrize("name", ["os.system", "values.same", "thread.datetime", "protocol.Nothing", 3])
def test_only_the_models_own_data_classes_are_built(name):
    with pytest.raises(BackedgeError, match="cannot be read"):
        wire.decode(json.dumps({"$": name}).encode())


def test_what_json_cannot_hold_is_refused_by_name():
    with pytest.raises(BackedgeError, match="A set cannot be sent"):
        wire.encode(Start({1}))


def test_a_line_that_its_sender_did_not_finish_is_dropped():
    assert list(wire.read_messages(io.BytesIO(wire.encode(Start(1)) + wire.encode(Start(2))[:-3]))) == [Start(1)]


def test_the_check_in_names_the_same_version():
    assert checkin.WIRE_VERSION == wire.VERSION
