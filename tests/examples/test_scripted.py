import pytest
from langchain_core.messages import HumanMessage, message_chunk_to_message

from backedge.examples.scripted import ScriptedModel, call
from backedge.examples.support import TOOLS

ASKED = [HumanMessage("hello")]


@pytest.mark.parametrize("said", ["  two\nlines, é ", "", [call("a", n=1), call("b", text='"')]])
def test_a_streamed_reply_equals_a_whole_one(said):
    model = ScriptedModel(script=lambda _: said).bind_tools(TOOLS)
    first, *rest = model.stream(ASKED)
    reply = model.invoke(ASKED)
    assert message_chunk_to_message(sum(rest, first)) == reply
    assert reply.usage_metadata["input_tokens"] > 0
    assert len({each["id"] for each in reply.tool_calls}) == len(reply.tool_calls)


def test_it_streams_word_by_word():
    chunks = ScriptedModel(script=lambda _: "one two three").stream(ASKED)
    assert [chunk.text for chunk in chunks if chunk.text] == ["one", " two", " three"]


def test_ids_do_not_repeat_in_a_trimmed_conversation_that_does():
    model, window, ids = ScriptedModel(script=lambda _: "same"), [], set()
    for _ in range(10):
        reply = model.invoke([*window, *ASKED])
        window = [*ASKED, reply]
        ids.add(reply.id)
    assert len(ids) == 10
