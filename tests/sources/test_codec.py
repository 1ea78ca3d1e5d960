"""The decoder agrees with LangGraph's, runs nothing, and survives any bytes."""

import dataclasses
import sys
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import ormsgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel

from backedge.model import Object, Unknown, codec
from backedge.model.codec import decode
from backedge.model.packing import pack
from backedge.model.values import same, to_json

SERDE = JsonPlusSerializer(allowed_msgpack_modules=True)


@dataclasses.dataclass
class Box:
    held: object


class Model(BaseModel):
    name: str


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary()
objects = (
    st.uuids()
    | st.decimals(allow_nan=False)
    | st.datetimes(timezones=st.just(UTC))
    | st.frozensets(st.integers(0, 99))
    | st.builds(Model, name=st.text())
    | st.builds(AIMessage, st.text())
)
values = st.recursive(
    scalars | objects,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.tuples(inner)
        | st.dictionaries(st.text() | st.integers(0, 9), inner, max_size=4)
        | st.builds(Box, inner)
    ),
    max_leaves=10,
)


def inert(live):
    """What LangGraph's decoder made, in our terms."""

    def instance(**fields):
        return Object(type(live).__module__, type(live).__name__, fields)

    match live:
        case list():
            return [inert(item) for item in live]
        case dict():
            return {key: inert(item) for key, item in live.items()}
        case Box():
            return instance(held=inert(live.held))
        case BaseModel():
            return instance(**live.model_dump())
        case UUID():
            return instance(value=live.hex)
        case Decimal():
            return instance(value=str(live))
        case datetime():
            return instance(value=live.isoformat())
        case frozenset():
            return instance(value=sorted(live))
    return live


@given(values)
def test_it_agrees_with_langgraph_and_with_the_encoder(value):
    stored = SERDE.dumps_typed(value)
    decoded = decode(*stored)
    assert same(decoded, inert(SERDE.loads_typed(stored)))
    assert same(decode("msgpack", pack(decoded)), decoded)


@given(values, st.data())
def test_damaged_bytes_never_crash_it(value, data):
    stored = bytearray(SERDE.dumps_typed([value])[1])
    place = data.draw(st.integers(0, len(stored) - 1))
    assert isinstance(decode("msgpack", bytes(stored[:place])), Unknown)
    stored[place] = data.draw(st.integers(0, 255))
    for encoding in ("msgpack", "json"):
        damaged = decode(encoding, bytes(stored))
        assert same(damaged, decode(encoding, bytes(stored)))
        to_json(damaged)


@pytest.mark.parametrize(
    ("encoding", "data", "reason"),
    [
        ("pickle", b"cos\nabort\n(tR.", "pickled"),
        ("msgpack+aes", b"\x01", "encrypted"),
        ("cbor", b"\x01", "unknown encoding"),
        ("msgpack", b"\xdd\xff\xff\xff\xff", "damaged"),
        ("msgpack", b"\xdf\xff\xff\xff\xff", "damaged"),
        ("msgpack", b"\x91" * 100_000 + b"\x00", "nested"),
        ("json", b"[" * 100_000, "nested"),
    ],
    ids=lambda each: str(each)[:12],
)
def test_what_cannot_be_read_says_why(encoding, data, reason):
    assert reason in decode(encoding, data).reason


def test_a_value_past_the_size_limit_is_a_placeholder(monkeypatch):
    monkeypatch.setattr(codec, "MAX_BYTES", 2**20)
    assert "larger than 1 MB" in decode(*SERDE.dumps_typed("x" * 2**20)).reason


def test_nothing_named_in_the_data_is_imported():
    data = ormsgpack.packb(ormsgpack.Ext(0, ormsgpack.packb(["this", "Thing", 1])))
    assert decode("msgpack", data) == Object("this", "Thing", {"value": 1})
    assert "this" not in sys.modules
