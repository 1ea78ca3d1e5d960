"""The short cut for long conversations writes the bytes that LangGraph's serializer writes."""

import threading
from datetime import date
from fractions import Fraction

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from backedge.probe.serde import SERIALIZER, TolerantSerializer, plain


def chat():
    return [AIMessage(f"Message {number}", additional_kwargs={"marks": [1]}) for number in range(40)]


@pytest.mark.parametrize(
    "change",
    [
        lambda chat: setattr(chat[3], "content", "another"),
        lambda chat: setattr(chat[3], "extra", "a field that the class does not declare"),
        lambda chat: chat[3].additional_kwargs["marks"].__setitem__(0, True),
        lambda chat: chat[3].additional_kwargs["marks"].append(date(2026, 1, 2)),
        lambda chat: chat[3].additional_kwargs["marks"].append("2026-01-02"),
        lambda chat: chat.__setitem__(3, HumanMessage(chat[3].content)),
        lambda chat: chat.insert(0, "not a message"),
    ],
)
def test_a_change_in_place_is_seen(change):
    messages = chat()
    before = SERIALIZER.dumps_typed(messages)
    assert before == JsonPlusSerializer().dumps_typed(messages)
    change(messages)
    assert before != SERIALIZER.dumps_typed(messages) == JsonPlusSerializer().dumps_typed(messages)


def test_what_msgpack_refuses_still_gets_its_fallback():
    assert plain([threading.Lock(), *chat()])[0].name == "Unstorable"
    assert (
        TolerantSerializer(JsonPlusSerializer(pickle_fallback=True)).dumps_typed([Fraction(1), *chat()])[0] == "pickle"
    )
