"""Values go in as bytes, and come back as the same bytes or as shared plain values."""

import ormsgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

from backedge.model import Unknown
from backedge.model.codec import decode
from backedge.model.msgpack import repack
from backedge.model.secrets import Secrets
from backedge.model.values import map_items, measure, same, shared_start
from backedge.store.contents import DamagedError, read_bytes, writing
from backedge.store.reader import ValueReader
from backedge.store.rows import Cell

NONE = Secrets()
TEXT = st.text(max_size=3).map(lambda text: text * 100) | st.text(max_size=5)
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | TEXT | st.binary() | st.uuids()
VALUES = st.recursive(
    SCALARS | st.sets(st.integers(0, 99), max_size=40) | st.builds(AIMessage, TEXT),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.builds(lambda items, times: items * times, st.lists(inner, max_size=3), st.integers(1, 100))
        | st.dictionaries(TEXT | st.integers(0, 9) | st.tuples(st.integers(0, 9)), inner, max_size=20)
        | st.builds(Send, st.just("node"), inner)
    ),
    max_leaves=12,
)


def dumps(value):
    return JsonPlusSerializer().dumps_typed([value])[1][1:]


def put(file, data):
    with writing(file) as contents:
        return contents.put(data)


def stored(file, reader, value):
    return reader.cell(Cell("msgpack", put(file, dumps(value)), is_digest=True), NONE)


def chat(count):
    return [AIMessage(f"{number} " + "word " * 50, id=str(number)) for number in range(count)]


@given(value=VALUES)
def test_any_value_comes_back_byte_for_byte_and_reads_as_it_would_whole(file, value):
    data = dumps(value)
    assert read_bytes(file, put(file, data)) == data
    assert same(stored(file, ValueReader(file), value), decode("msgpack", data))


@pytest.mark.parametrize(
    "data",
    [
        b"\xc1 not msgpack" * 50,
        repack(["x" * 200]) + b"trailing",
        b"\x92\xca\x3f\x80\x00\x00" + repack("a float of 32 bits " * 20),
        repack(["x" * 200, ormsgpack.Ext(125, b"")]),
        repack([ormsgpack.Ext(5, repack(["x" * 200, ormsgpack.Ext(126, b"\x01")]))]),
        b"\x91" * 200 + repack("x" * 200),
    ],
)
def test_bytes_that_another_serializer_wrote_are_kept_exactly(file, data):
    assert read_bytes(file, put(file, data)) == data


@pytest.mark.parametrize("shape", [list, lambda messages: {message.id: message for message in messages}])
def test_one_more_item_adds_that_item_and_a_piece_for_each_level(file, shape):
    put(file, dumps(shape(chat(1000))))
    ((last,),) = file.rows("SELECT max(rowid) FROM backedge_contents")
    put(file, dumps(shape(chat(1001))))
    sql = "SELECT count(*), sum(length(body) + coalesce(length(parts), 0)) FROM backedge_contents WHERE rowid > ?"
    ((pieces, size),) = file.rows(sql, (last,))
    assert pieces <= 6
    assert size < 1200


@pytest.mark.parametrize("item", [lambda n: f"{n} " + "word " * 9, lambda n: "alike " * 60 + str(n), lambda n: n])
def test_a_list_that_grew_is_stored_as_one_that_came_whole(file, item):
    items, reader = [item(number) for number in range(530)], ValueReader(file)
    for length in range(len(items)):
        assert read_bytes(file, put(file, dumps(items[:length]))) == dumps(items[:length])
    assert [len(child.value) for child in reader._roots([put(file, dumps(items))], NONE)[0].children] == [256, 256, 18]
    items[300] = item(300) * 2
    assert stored(file, reader, items) == items
    for odd in (dumps(items) + b"trailing", dumps(items)[:-1]):
        assert read_bytes(file, put(file, odd)) == odd


def test_what_two_values_share_is_one_object(file):
    reader = ValueReader(file)
    old, new = stored(file, reader, chat(300)), stored(file, reader, {"history": chat(301)})["history"]
    assert all(ours is theirs for ours, theirs in zip(old, new, strict=False))
    assert measure(new)[1] == len(dumps(chat(301)))
    seen = []
    assert len(map_items(seen.append, old)) == len(seen) == 300
    assert len(map_items(seen.append, new)) == 301
    assert len(seen) == 300 + 301 % 16


@given(lengths=st.tuples(st.integers(0, 600), st.integers(0, 600)), changed=st.integers(0, 600))
def test_the_shared_start_of_two_lists(file, lengths, changed):
    left, right = [1] * lengths[0], [True if index == changed else 1 for index in range(lengths[1])]
    reader, expected = ValueReader(file), min(*lengths, changed)
    ours, theirs = stored(file, reader, left), stored(file, reader, right)
    assert shared_start(ours, theirs) == shared_start(left, right) == shared_start(ours, right) == expected
    assert same(ours, theirs) == (lengths[0] == lengths[1] == expected)


def test_a_lost_piece_costs_a_reader_that_item_and_stops_a_run(file):
    digest = put(file, dumps(chat(40)))
    file.rows("DELETE FROM backedge_contents WHERE body = ?", (repack(chat(40)[7].content),))
    read = ValueReader(file).cell(Cell("msgpack", digest, is_digest=True), NONE)
    assert [index for index, item in enumerate(read) if isinstance(item.fields["content"], Unknown)] == [7]
    with pytest.raises(DamagedError):
        read_bytes(file, digest)


def test_a_piece_that_holds_itself_is_damaged(file):
    digest = put(file, dumps(list(range(200))))
    file.rows("UPDATE backedge_contents SET parts = ? WHERE digest = ?", (digest * 13, digest))
    assert isinstance(ValueReader(file).cell(Cell("msgpack", digest, is_digest=True), NONE), Unknown)
    with pytest.raises(DamagedError):
        read_bytes(file, digest)
