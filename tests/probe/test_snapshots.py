"""The quick snapshot of a conversation finds what the general one finds."""

import threading
from functools import cached_property

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel

from backedge.probe.snapshots import Snapshot, snapshot_of


def chat():
    calls = [{"name": "search", "args": {"pages": [1, 2]}, "id": "call"}]
    odd = {"size": (1, 2), "score": float("nan"), "image": bytearray(2)}
    blocks = HumanMessage([{"type": "text", "text": "Look."}], additional_kwargs=odd)
    messages = [blocks, *(AIMessage(f"Message {n}", tool_calls=calls if n == 2 else []) for n in range(20))]
    messages[3].id = None
    return messages


@pytest.mark.parametrize(
    ("change", "paths"),
    [
        (lambda chat: None, []),
        (lambda chat: setattr(chat[3], "id", "given by LangGraph"), []),
        (lambda chat: setattr(chat[3], "content", "".join(["Message ", "2"])), []),
        (lambda chat: chat.append(AIMessage("more")), [()]),
        (lambda chat: chat.reverse(), [()]),
        (lambda chat: chat.__setitem__(3, chat[3].model_copy()), [()]),
        (lambda chat: setattr(chat[3], "content", "another"), [(3,)]),
        (lambda chat: setattr(chat[0], "content", "text in place of blocks"), [(0,)]),
        (lambda chat: chat[0].content[0].update(text="See."), [(0, "content", 0)]),
        (lambda chat: chat[3].tool_calls.clear(), [(3, "tool_calls")]),
        (
            lambda chat: chat[3].tool_calls[0]["args"]["pages"].__setitem__(0, True),
            [(3, "tool_calls", 0, "args", "pages")],
        ),
        (lambda chat: chat[5].additional_kwargs.update(lock=threading.Lock()), [(5, "additional_kwargs")]),
        (lambda chat: [chat.pop(), chat[1].response_metadata.update(a=1)], [(), (1, "response_metadata")]),
    ],
)
def test_a_change_to_a_conversation_is_found_at_its_place(change, paths):
    messages = chat()
    quick, general = snapshot_of(messages), Snapshot(messages)
    assert type(quick) is not Snapshot
    change(messages)
    assert [part.path for part in general.changed()] == paths
    assert quick.changed() == general.changed()


def test_a_conversation_that_holds_other_objects_gets_the_general_snapshot():
    messages = [*chat(), AIMessage("", additional_kwargs={"lock": threading.Lock()})]
    snapshot = snapshot_of(messages)
    messages[-1].content = "changed"
    assert [part.path for part in snapshot.changed()] == [(21,)]


def test_a_renamed_key_and_an_item_that_moved_are_changes():
    value = {"renamed": {"old": 1}, "from": [1], "to": []}
    snapshot = Snapshot(value)
    value["renamed"]["new"] = value["renamed"].pop("old")
    assert [part.path for part in snapshot.changed()] == [("renamed",)]
    value["to"].append(value["from"].pop())
    assert {part.path for part in snapshot.changed()} == {("renamed",), ("from",), ("to",)}


def test_a_cached_property_is_no_part_of_a_model():
    class Report(BaseModel):
        text: str

        @cached_property
        def words(self):
            return self.text.split()

    report = Report(text="two words")
    before = Snapshot(report)
    report.words.sort()
    after = Snapshot(report)
    report.words.clear()
    assert before.changed() == after.changed() == []
