"""The conversation of a thread, from a watched run and from another program's database."""

import sqlite3
from contextlib import closing

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from backedge.history.calls import calls_from
from backedge.history.thread import History
from backedge.model.protocol import Start
from backedge.sources.address import open_database
from backedge.story.telling import read_story
from support.agents import ANSWER, asking, foreman
from support.asking import QUESTION, refund_agent
from support.running import running


def outline(items):
    return [(each.kind, each.name, each.text) for each in items]


def watched(graph, *inputs):
    """Returns the conversation after each input."""
    with running(graph) as rig:
        found = []
        for each in inputs:
            rig.run(Start(each))
            found.append(read_story(rig.history, {}).conversation)
        for item in found[-1].calls:
            step = rig.history.step(rig.history.find(item.call.checkpoint_id))
            assert calls_from(step)[item.call.position].id == item.call.activity.id
        return found


def foreign(path, graph, *inputs):
    with closing(sqlite3.connect(path / "theirs.db", check_same_thread=False)) as connection:
        for each in inputs:
            saved = graph.copy({"checkpointer": SqliteSaver(connection)})
            saved.invoke(each, {"configurable": {"thread_id": "t"}}, durability="sync")
    with closing(open_database(str(path / "theirs.db"))) as source:
        return read_story(History.open(source, "t"), {}).conversation


@pytest.mark.parametrize("is_watched", [True, False])
def test_each_reply_and_result_is_there_once_with_subagents_nested(tmp_path, is_watched):
    asked = asking("How many?")
    (turn,) = (watched(foreman(), asked)[0] if is_watched else foreign(tmp_path, foreman(), asked)).turns
    question, plan, *agents, answer = turn.children
    assert (question.text, [each.name for each in plan.asks], answer.text) == ("How many?", ["delegate"] * 2, ANSWER)
    assert (question.path, answer.path) == (("messages", 0), ("messages", 4))
    oak = next(each for each in agents if each.arguments == "oak")
    assert (len(agents), oak.name, oak.text, oak.caller.name) == (2, "counter", "oak has 3 planks", "delegate")
    assert [(each.kind, each.text, each.step) for each in oak.children] == [
        ("model", "", 1),
        ("tool", "3 planks", 2),
        ("model", "oak has 3 planks", 3),
    ]
    assert {each.root_step for each in oak.walk()} == {oak.step}
    assert turn.usage.tokens == sum(each.usage.tokens for each in turn.walk() if each.kind == "model") > 0
    assert (plan.number, answer.number, answer.seconds is not None) == (1, 10, is_watched)


def test_a_later_turn_moves_no_number():
    first, second = watched(foreman(), asking("How many?"), asking("edit"))
    assert [each.key for each in second.calls[:10]] == [each.key for each in first.calls]
    assert [each.number for each in second.turns[1].walk()] == [2, None, 11, 12, 13]


def test_a_message_that_middleware_changed_is_shown_beside_what_it_was():
    @wrap_tool_call
    def shout(request, handler):
        return (result := handler(request)).model_copy(update={"content": result.content.upper()})

    edited, redacted = watched(foreman(shout), asking("edit"), asking("say hi to ann@example.com"))[-1].turns
    assert outline(edited.children)[2:4] == [
        ("tool", "edit_file", "edited"),
        ("change", "tools", "passed on the result of edit_file as: EDITED"),
    ]
    assert outline(redacted.children)[:2] == [
        ("message", "human", "say hi to ann@example.com"),
        ("change", "PIIMiddleware[email].before_model", "rewrote the human message: say hi to [REDACTED_EMAIL]"),
    ]


def test_an_error_stands_where_it_was_raised():
    (turn,) = watched(foreman(), asking("fail"))[0].turns
    agent = turn.children[-1]
    assert (turn.errors, agent.kind, agent.errors) == (1, "agent", 1)
    assert (agent.children[-1].name, agent.children[-1].error) == ("count", "KeyError: 'ash'")


def test_a_question_has_its_answer_and_a_call_that_waits_has_no_result(tmp_path):
    *_, request, question = foreign(tmp_path, refund_agent("batched", "A"), QUESTION).turns[0].children
    assert (request.kind, request.name, question.kind, question.arguments) == ("request", "refund", "question", "")
    (tmp_path / "theirs.db").unlink()
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    items = foreign(tmp_path, refund_agent("batched", "A"), QUESTION, approval).turns[0].children
    assert [each.kind for each in items] == ["message", "message", "question", "tool", "message"]
    assert ("approve" in items[2].arguments, items[3].arguments) == (True, '{"order": "A", "amount": 250}')


def test_a_subgraph_that_shares_the_messages_says_each_once():
    inner = StateGraph(MessagesState).add_node("write", lambda _: {"messages": [AIMessage("A draft")]})
    builder = StateGraph(MessagesState).add_node("writer", inner.add_edge(START, "write").compile())
    builder.add_node("forget", lambda state: {"messages": [RemoveMessage(state["messages"][0].id)]})
    (turn,) = watched(builder.add_edge(START, "writer").add_edge("writer", "forget").compile(), asking("Go"))[0].turns
    assert outline(turn.walk())[1:] == [
        ("message", "human", "Go"),
        ("agent", "writer", "A draft"),
        ("message", "ai", "A draft"),
        ("change", "forget", "removed 1 message"),
    ]
    assert turn.children[1].is_handover
