"""Notes come back as they went in, and share their long parts with the state."""

from dataclasses import dataclass, field
from typing import Any

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.base import empty_checkpoint
from pydantic import SecretStr

from backedge.model import Call, Edge, GraphInfo, Launch, LogLine, Message, NodeInfo, OutOfSteps, Rebuilt, SourceSpan
from backedge.model.notes import DamagedNote
from backedge.probe.serde import plain
from backedge.store import notebook as module
from backedge.store.notebook import Notebook
from backedge.store.saver import StoreSaver
from backedge.store.writer import ThreadWriter
from support.databases import config

CHAT = [AIMessage(f"{number} " + "word " * 400, id=str(number)) for number in range(100)]


def size(file):
    pieces = "SELECT total(length(body) + coalesce(length(parts), 0)) FROM backedge_contents"
    return file.rows(f"SELECT ({pieces}) + total(length(body)) FROM backedge_notes")[0][0]


def launch():
    node = NodeInfo(SourceSpan("app.py", 1, "def node(state): ...\n" * 200))
    inner = GraphInfo("inner", {"a": node}, (Edge("a", "a"),))
    return Launch("app.py:graph", GraphInfo("outer", {"b": node}, subgraphs={"b": inner}), program_thread_id="1")


def test_prompts_and_rebuilt_values_add_little_to_a_state_that_holds_their_messages(file):
    saver, notebook = StoreSaver(file), Notebook(file)
    saver.put(config(), empty_checkpoint() | {"channel_values": {"messages": CHAT}}, {}, {})
    before = size(file)
    call = Call("task", "node", "model", "m", 0.0, 1.0, tuple(Message("ai", each.content, each.id) for each in CHAT))
    ThreadWriter(notebook, "t").add_notes([("c", call), ("c", Rebuilt("messages", saver.pack(CHAT)))])
    assert size(file) < before * 1.06
    read, rebuilt = notebook.notes("t", "c")
    assert (read, rebuilt.value) == (call, plain(CHAT))
    assert read.prompt[50].text is rebuilt.value[50].fields["content"]
    assert notebook.notes("t", "c")[0].prompt[50] is read.prompt[50]


def test_a_graph_is_described_once_for_all_threads(file):
    notebook = Notebook(file)
    ThreadWriter(notebook, "first").add_notes([("c", launch())])
    before = size(file)
    drawn = launch()
    assert drawn.graph.topology
    ThreadWriter(notebook, "second").add_notes([("c", drawn)])
    assert size(file) - before < 300
    assert notebook.launches("second") == {"c": launch()}


def test_a_new_kind_of_note_needs_no_code_here(file, monkeypatch):
    @dataclass(frozen=True)
    class Request:
        body: bytes
        tools: list[dict[str, Any]] = field(default_factory=list)
        reply: Any = None

    monkeypatch.setitem(module._KINDS, "Request", Request)
    note = Request(b"\xff" * 9000, [{"name": str(n), "about": "text " * 99} for n in range(30)], plain(CHAT[0]))
    ThreadWriter(Notebook(file), "t").add_notes([("c", note)])
    before = size(file)
    ThreadWriter(Notebook(file), "t").add_notes([("c", note)])
    assert size(file) - before < 200
    assert Notebook(file).notes("t", "c") == [note, note]


def test_text_and_numbers_that_msgpack_lacks_cost_only_themselves(file):
    notes = [LogLine("task", "node", "stdout", "a\ud800b", 0.0), Rebuilt("c", [10**30, "kept"]), OutOfSteps()]
    ThreadWriter(Notebook(file), "t").add_notes([("c", note) for note in notes])
    line, rebuilt, last = Notebook(file).notes("t", "c")
    assert (line.text, rebuilt.value[1], last) == ("a?b", "kept", OutOfSteps())


@pytest.mark.parametrize(
    "damage", ["checkpoint_id = x'ff00'", "body = x'92c0'", "body = 7", "kind = x'ff'", "body = '[]'"]
)
def test_a_damaged_note_costs_that_row_alone(file, damage):
    notebook, line = Notebook(file), LogLine("task", "node", "stdout", "text", 0.0)
    ThreadWriter(notebook, "t").add_notes([("a", Launch("old.py", launch().graph))])
    ThreadWriter(notebook, "t").add_notes([("b", line)])
    ThreadWriter(notebook, "t").add_notes([("b", launch()), ("b", line)])
    file.rows(f"UPDATE backedge_notes SET {damage} WHERE rowid <= 2")
    assert notebook.launches("t") == {"b": launch()}
    assert [each for each in notebook.notes("t", "b") if each != DamagedNote("LogLine")] == [line]


def test_a_long_field_is_stored_as_it_is_each_time(file):
    notebook, saver = Notebook(file), StoreSaver(file)
    items, chat = tuple([number] for number in range(40)), [*CHAT]
    ThreadWriter(notebook, "t").add_notes([("a", Rebuilt("items", items)), ("a", Rebuilt("chat", saver.pack(chat)))])
    items[3].append("changed in place")
    chat.append(SecretStr("hunter2"))
    ThreadWriter(notebook, "t").add_notes([("b", Rebuilt("items", items)), ("b", Rebuilt("chat", saver.pack(chat)))])
    assert notebook.notes("t", "b")[0].value == list(items)
    assert file.rows("SELECT 1 FROM backedge_contents WHERE instr(body, CAST('hunter2' AS BLOB))") == []
