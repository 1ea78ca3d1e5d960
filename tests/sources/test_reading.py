"""What production wrote, on SQLite and on Postgres, read without its code."""

import json
import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from backedge.model import ThreadQuery, Unknown
from backedge.model.messages import as_message
from backedge.probe.serde import plain
from backedge.sources.address import is_postgres, open_database
from backedge.sources.base import all_threads
from backedge.store.format import create_store
from support import graphs
from support.agents import asking, foreman
from support.databases import Reversing, config, execute, history_of, produce, put_aged, steps_of, stock_saver
from support.oracle import with_saver
from support.running import running


def ids(db, **query):
    with closing(open_database(db)) as source:
        return [thread.id for thread in all_threads(source, ThreadQuery(limit=2, **query))]


def writes_table(db):
    return "checkpoint_writes" if is_postgres(db) else "writes"


def test_every_step_agrees_with_get_state_history_with_task_paths_and_without(db):
    names = [name for name in graphs.GRAPHS if name not in ("functional", "channels", "nested_unsaved")]
    snapshots = {}
    for name in names:
        build, graph_input = graphs.GRAPHS[name]
        produce(db, build(), graph_input, name)
        with stock_saver(db) as saver:
            snapshots[name] = list(with_saver(build(), saver).get_state_history(config(name)))[::-1]
    read = {name: steps_of(db, name) for name in names}
    for name in names:
        steps = [step for step in read[name] if not step.entry.ns]
        for step, snapshot, parent in zip(steps, snapshots[name], [None, *snapshots[name][:-1]], strict=True):
            stored = {key: value for key, value in plain(snapshot.values).items() if value != [] or key in step.values}
            assert step.values == stored
            assert sorted(step.nodes) == sorted(parent.next if parent else ())
            assert all(change.inferred for change in step.changes)
    execute(db, f"ALTER TABLE {writes_table(db)} DROP COLUMN task_path")
    assert {name: steps_of(db, name) for name in names} == read


def test_a_paused_entrypoint_is_paused_even_with_no_task_paths(db):
    produce(db, graphs.entrypoint()(lambda _: graphs.interrupt("ok?")), 1)
    execute(db, f"ALTER TABLE {writes_table(db)} DROP COLUMN task_path")
    assert ids(db, status="paused") == ["t"]


def test_the_inbox_holds_a_static_pause_that_backedge_saw(db):
    graph = graphs.loop().compile(interrupt_before=["check"])
    produce(db, graph, {"n": 0}, "theirs")
    with running(graph, db=db) as rig:
        rig.start({"n": 0})
    assert (ids(db, status="paused"), ids(db, status="unfinished")) == (["t"], ["theirs"])


def test_threads_are_paged_sorted_and_filtered(db):
    with stock_saver(db) as saver:
        for thread_id, days in {"b": 9, "e 100%": 7, "a": 5, "d": 3, "c'": 1}.items():
            put_aged(saver, thread_id, days, paused=thread_id in "ab")
    four_days_ago = datetime.now(UTC) - timedelta(days=4)
    assert ids(db) == ["c'", "d", "a", "e 100%", "b"]
    assert ids(db, order="oldest") == ["b", "e 100%", "a", "d", "c'"]
    assert ids(db, order="id") == ["a", "b", "c'", "d", "e 100%"]
    assert ids(db, status="paused") == ["a", "b"]
    assert (ids(db, text="%"), ids(db, text="'", order="id")) == (["e 100%"], ["c'"])
    assert ids(db, newer_than=four_days_ago) == ["c'", "d"]
    assert ids(db, older_than=four_days_ago, order="id") == ["a", "b", "e 100%"]


def test_copies_of_a_thread_share_their_ids_and_are_all_listed(db):
    produce(db, graphs.loop(), {"n": 2})
    columns = "checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"
    for copy in "abcd":
        execute(db, f"INSERT INTO checkpoints SELECT '{copy}', {columns} FROM checkpoints WHERE thread_id = 't'")
    assert sorted(ids(db)) == sorted(ids(db, order="oldest")) == [*"abcdt"]


def test_a_large_database_is_listed_in_an_order_that_is_quick(db, cli, monkeypatch):
    kind = "postgres" if is_postgres(db) else "sqlite"
    monkeypatch.setattr(f"backedge.sources.{kind}.SORTABLE_ROWS", 3)
    for thread_id in "badcb":
        produce(db, graphs.nested(), {"n": 0}, thread_id)
    listed = cli("threads", db, "--json")
    order = "".join(json.loads(line)["thread_id"] for line in listed.stdout.splitlines())
    assert (order, "Listed by id" in listed.stderr) == (("abcd", True) if kind == "postgres" else ("bcda", False))
    assert ids(db) == [*"bcda"]


def test_a_live_writer_is_followed(db):
    produce(db, graphs.asks(), {"n": 0})
    with history_of(db) as history:
        revision = history.source.revision()
        produce(db, graphs.asks(), Command(resume="yes"))
        assert history.source.revision() != revision
        history.refresh()
        assert history.step(history.timeline.head).values["log"] == ["draft", "yes", "send"]


@pytest.mark.parametrize("damage", ["checkpoint = '7'", """checkpoint = '{"channel_values": 1}'""", "metadata = '[]'"])
def test_one_corrupt_checkpoint_costs_that_row_alone(db, damage, cli, tmp_path):
    produce(db, graphs.loop(), {"n": 0})
    sound = steps_of(db)
    execute(db, f"UPDATE checkpoints SET {damage} WHERE checkpoint_id = ?", (sound[3].id,))
    steps = steps_of(db)
    assert "cannot be read" in steps[3].caveats[0]
    assert [step.values for step in steps[:3] + steps[4:]] == [step.values for step in sound[:3] + sound[4:]]
    assert ids(db) == ["t"]
    cli("export", "t", tmp_path / "out.db", "--db", db)
    assert len(steps_of(tmp_path / "out.db")) == len(steps)


def test_any_checkpoint_of_a_chat_may_be_unreadable(tmp_path, cli):
    nodes = [(name, lambda _: {"messages": [("ai", "Hi.")]}) for name in "abc"]
    chat = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "a")
    produce(original := tmp_path / "original.db", chat, {"messages": ["Hello."]})
    for index, step in enumerate(steps_of(original)):
        db = shutil.copy(original, tmp_path / f"{index}.db")
        execute(db, "UPDATE checkpoints SET checkpoint = x'c1' WHERE checkpoint_id = ?", (step.id,))
        assert "cannot be read" in cli("history", "t", "--db", db).stdout


def test_a_key_that_is_not_text_costs_an_export_that_row_alone(tmp_path, cli):
    produce(db := tmp_path / "in.db", graphs.loop(), {"n": 0})
    count = len(steps_of(db))
    execute(db, "UPDATE checkpoints SET checkpoint_ns = CAST(x'fffe' AS TEXT) WHERE rowid = 1")
    assert "1 pickled, encrypted or damaged value" in cli("export", "t", tmp_path / "out.db", "--db", db).output
    assert len(steps_of(tmp_path / "out.db")) == count - 1


def test_one_corrupt_write_costs_that_value_alone(db):
    produce(db, graphs.loop(), {"n": 2})
    column = "blob" if is_postgres(db) else "value"
    execute(db, f"UPDATE {writes_table(db)} SET {column} = ? WHERE channel = 'n'", (b"\xc1",))
    (task,) = steps_of(db)[2].tasks
    assert isinstance(dict(task.writes)["n"], Unknown)
    assert dict(task.writes)["log"] == [2]


@pytest.mark.parametrize("table", ["checkpoints", "writes"])
def test_sqlite_lets_any_column_hold_anything(table, tmp_path, cli):
    db = tmp_path / "production.db"
    produce(db, graphs.loop(), {"n": 0})
    for index, (_, column, *_) in enumerate(execute(db, f"PRAGMA table_info({table})")):
        execute(db, f"UPDATE {table} SET {column} = x'ff00' WHERE rowid = ?", (index + 1,))
    assert cli("threads", db).stdout.startswith("t ")
    assert "step 6" in cli("history", "t", "--db", db).stdout
    cli("export", "t", tmp_path / "out.db", "--db", db)


def test_a_deeply_nested_value_is_cut(db, cli):
    def deep(leaf):
        for _ in range(200):
            leaf = [leaf]
        return {"n": leaf}

    produce(db, graphs.chain(a=lambda _: deep(1), b=lambda _: deep(2)), {"n": 0})
    assert "nested deeper than 64 levels" in cli("history", "t", "--db", db, "--json").stdout
    assert "step 2" in cli("history", "t", "--db", db).stdout


def test_what_cannot_be_known_is_said(db, cli, tmp_path):
    produce(db, graphs.loop(), {"n": 0}, "exit", durability="exit")
    produce(db, graphs.channels(), {"best": 1}, "delta")
    produce(db, graphs.asks(), {"n": 0}, "secret", serde=EncryptedSerializer(Reversing()))
    pickling = JsonPlusSerializer(pickle_fallback=True)
    produce(db, graphs.chain(a=lambda _: {"n": range(3)}), {"n": 0}, "pickle", serde=pickling)
    for thread_id, said in {"exit": "No writes", "delta": "delta", "secret": "encrypted", "pickle": "pickled"}.items():
        assert said in cli("history", thread_id, "--db", db).stdout
    assert ids(db, status="paused") == ["secret"]
    exported = cli("export", "secret", tmp_path / "out.db", "--db", db)
    assert ("do not resume" in exported.stderr) == is_postgres(db)
    assert "encrypted" in cli("history", "secret", "--db", tmp_path / "out.db").stdout


def test_an_update_that_came_with_a_resume_is_the_callers_write(db):
    produce(db, graphs.asks(), {"n": 0})
    produce(db, graphs.asks(), Command(resume="yes", update={"log": ["note"]}))
    (change,) = next(step for step in steps_of(db) if step.nodes == ("ask",)).changes
    assert [(write.node, write.value) for write in change.writes] == [("__input__", ["note"]), ("ask", ["yes"])]
    assert change.after == ["draft", "note", "yes"]


def test_an_interrupt_that_cannot_be_read_is_not_answered(db):
    serde = EncryptedSerializer(Reversing())
    produce(db, graphs.asks(), {"n": 0}, serde=serde)
    with running(with_saver(graphs.asks(), InMemorySaver(serde=serde)), db=db) as rig:
        assert "encrypted" in rig.run(rig.resuming("yes")).message


@pytest.mark.parametrize("cell", ["checkpoint_ns", "parent_checkpoint_id"])
def test_a_cell_that_names_the_wrong_place_costs_that_row_alone(cell, tmp_path, cli):
    produce(original := tmp_path / "original.db", graphs.nested(), {"n": 0})
    sound = {step.id: step for step in steps_of(original)}
    for id_, damaged in sound.items():
        stranger = next(step.id for step in sound.values() if step.entry.ns != damaged.entry.ns)
        for index, value in enumerate(["x:1", "|"] if cell == "checkpoint_ns" else [id_, stranger, "x"]):
            db = shutil.copy(original, tmp_path / f"{id_}-{index}.db")
            execute(db, f"UPDATE checkpoints SET {cell} = ? WHERE checkpoint_id = ?", (value, id_))
            cli("history", "t", "--db", db)
            cli("calls", "t", "--db", db)
            for step in steps_of(db):
                assert step.values == sound[step.id].values
                assert step.changes == sound[step.id].changes or id_ in (step.id, sound[step.id].entry.parent_id)
                assert step.changes == sound[step.id].changes or step.caveats


def test_a_limit_past_counting_is_refused(cli):
    assert "--limit" in cli("threads", "--limit", 10**30, status=2).stderr


def test_keys_that_are_named_like_routes_are_state(db, cli):
    values = dict.fromkeys(["start:date", "branch:name", "branch:a:b:c", "join:date"], "x")
    builder = StateGraph(TypedDict("State", dict.fromkeys(values, str)))
    produce(db, builder.add_node("a", lambda _: values).add_edge(START, "a"), {})
    last = steps_of(db)[-1]
    assert (last.values, dict(last.tasks[0].writes), last.next) == (values, values, ())
    assert [edge.target for edge in last.exits] == ["__end__"]
    assert "unknown-route" not in cli("history", "t", "--db", db).stdout


def test_what_javascript_stored_reads_as_messages_sends_and_errors(tmp_path, cli):
    def message(kind, **fields):
        return {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", kind], "kwargs": fields}

    messages = [
        message("SystemMessage", content="be brief"),
        message("HumanMessage", content=[{"type": "text", "text": "hi"}]),
        message("AIMessageChunk", content="", tool_calls=[{"id": "c", "name": "look", "args": {}}]),
        message("ToolMessage", content="found", tool_call_id="c"),
    ]
    with stock_saver(db := tmp_path / "production.db") as saver:
        put_aged(saver, "t", 1, paused=True)
    state = {"messages": messages, "__pregel_tasks": [{"node": "tools", "args": {"n": 1}}]}
    checkpoint = {"v": 4, "channel_values": state, "channel_versions": {"messages": 1.5}, "versions_seen": {}}
    execute(db, "UPDATE checkpoints SET type = 'json', checkpoint = ?", (json.dumps(checkpoint),))
    failure = ("__error__", "~__pregel_push, 0000000000, 0000000000", '{"message":"boom","name":"TypeError"}')
    execute(db, "UPDATE writes SET type = 'json', channel = ?, task_path = ?, value = ?", failure)
    (step,) = steps_of(db)
    said = [(each.role, each.text) for each in map(as_message, step.values["messages"])]
    assert said == [("system", "be brief"), ("human", "hi"), ("ai", ""), ("tool", "found")]
    assert "tools raised TypeError: boom" in cli("history", "t", "--db", db).stdout


def test_threads_that_are_read_in_a_batch_are_listed_as_the_others_are(tmp_path, monkeypatch):
    db = tmp_path / "production.db"
    for name, (build, graph_input) in graphs.GRAPHS.items():
        produce(db, build(), graph_input, f'"{name}" é')
    produce(db, graphs.loop().compile(interrupt_before=["check"]), {"n": 0}, "stopped")
    produce(db, graphs.loop(), {"n": 2}, "damaged")
    execute(db, "UPDATE checkpoints SET checkpoint = x'07' WHERE thread_id = 'damaged'")
    with closing(open_database(str(db))) as source:
        assert len(source.tables.idle(source.tables.heads(ThreadQuery(), 50))) > 10
        batched = source.threads(ThreadQuery())
        monkeypatch.setattr(source.tables, "idle", lambda heads: {})
        assert batched == source.threads(ThreadQuery())


def test_a_title_hides_a_secret_that_only_the_file_lists(tmp_path, cli, monkeypatch):
    create_store(db := tmp_path / "runs.db", shares=False)
    produce(db, graphs.chain(a=lambda _: {}), {"log": ["key 0123-listed-4567"]})
    execute(db, "INSERT INTO backedge_secrets VALUES ('0123-listed-4567', 'THEIR_KEY')")
    assert "key <masked: THEIR_KEY>" in cli("threads", db).stdout


def test_show_and_why_read_an_agent_with_its_subagents(db, cli):
    produce(db, foreman(), asking("How many?"), durability="sync")
    assert "counter (elm) → elm has 5 planks" in cli("show", "--db", db).stdout
    assert "● the tool count returned it" in cli("why", "5", "--db", db).stdout
