"""Typed text, taken through the real host's reducers."""

from dataclasses import replace

import pytest

from backedge.errors import BackedgeError
from backedge.inputs.drafts import drafts_for
from backedge.model import ABSENT, ChannelInfo, Unknown
from backedge.model.protocol import Edit, PreviewEdit, Reply
from backedge.model.values import parts, same
from backedge.service.branching import plan_fork
from support import graphs
from support.running import running

PLAIN = ChannelInfo("LastValue")
ADDING = ChannelInfo("BinaryOperatorAggregate", "operator.add", [])


def preview(rig, draft):
    fork = replace(plan_fork(rig.history, rig.head).fork, edits=(draft.edit(),))
    rig.driver.send(PreviewEdit(0, rig.history.thread_id, fork))
    reply = rig.until(Reply)
    assert reply.error is None
    return reply.changes[0].after


def drafts(rig, *path):
    return {each.mode: each for each in drafts_for(rig.values[path[0]], path, rig.loaded.graph.channels[path[0]])}


def paths(value, path):
    yield path
    held = parts(value) or ()
    for key, part in held.items() if isinstance(held, dict) else enumerate(held):
        yield from paths(part, (*path, key))


@pytest.mark.parametrize("name", ["loop", "chat", "pydantic", "dataclass"])
def test_text_that_is_left_alone_changes_nothing(name):
    build, graph_input = graphs.GRAPHS[name]
    with running(build()) as rig:
        rig.start(graph_input)
        for channel, value in rig.values.items():
            for path in paths(value, (channel,)):
                for mode, draft in drafts(rig, *path).items():
                    assert mode == "append" or same(preview(rig, draft), value), (path, mode)


def test_a_message_is_edited_as_text_and_keeps_its_class_and_id():
    with running(graphs.chat()) as rig:
        rig.start(graphs.GRAPHS["chat"][1])
        ways = drafts(rig, "messages", 1)
        assert [(mode, draft.text) for mode, draft in ways.items()] == [
            ("by id", "final"),
            ("append", ""),
            ("overwrite", "final"),
        ]
        _, reply = preview(rig, ways["by id"].typed('a "new"\ntext'))
        assert (reply.name, reply.fields["id"], reply.fields["content"]) == ("AIMessage", "a", 'a "new"\ntext')
        *_, added = messages = preview(rig, ways["append"].typed("more"))
        assert (len(messages), added.name, added.fields["content"]) == (3, "HumanMessage", "more")


@pytest.mark.parametrize(("held", "write"), [([1, 2], []), (["a"], [""]), (7, 0), ({"a": 1}, {}), (ABSENT, [])])
def test_an_append_starts_empty(held, write):
    append = next(draft for draft in drafts_for(held, ("c",), ADDING) if draft.mode == "append")
    assert append.edit() == Edit("c", write)


def test_a_value_that_is_not_known_is_not_overwritten_by_default():
    assert drafts_for(Unknown("no snapshot"), ("c", 0), ADDING)[0].mode == "append"


def test_the_format_is_switched_and_never_guessed():
    (draft,) = drafts_for("3", ("c",), PLAIN)
    assert draft.typed("null").edit().value == "null"
    assert draft.typed("null").in_other_format().text == '"null"'
    assert draft.in_other_format().typed("null").edit().value is None
    with pytest.raises(BackedgeError, match="Only a string"):
        draft.in_other_format().typed("3").in_other_format()
    with pytest.raises(BackedgeError, match="line 2, column 1"):
        draft.in_other_format().typed("[1,\n").edit()


@pytest.mark.parametrize("text", ["\x1b[2J", "a\r\nb", "\x9b", "\u202e", "\ud800"])
def test_control_characters_are_spelled_out_and_survive(text):
    for draft in (drafts_for(text, ("c",), PLAIN)[0], drafts_for("", ("c",), PLAIN)[0].typed(text)):
        assert draft.text.isprintable()
        assert draft.edit().value == text
