"""How much work reading takes, counted in queries and reads."""

import operator
import subprocess
import sys
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import END, START, StateGraph

from backedge.base.paths import default_store
from backedge.history.thread import History
from backedge.history.timeline import StepOutline
from backedge.sources.database import DatabaseSource
from backedge.store.format import create_store, open_store
from backedge.store.saver import StoreSaver
from backedge.store.sqlite_file import SqliteFile
from support.cli import backedge
from support.databases import config, execute, history_of, stock_saver
from support.reading import calls_of


class Log(TypedDict):
    lines: Annotated[list, operator.add]
    left: int


def write(saver, steps, thread_id="t"):
    """Each step adds a line that is long enough to be a piece of its own."""

    def add(state):
        return {"lines": [f"line {len(state['lines'])} " * 100], "left": state["left"] - 1}

    builder = StateGraph(Log).add_node(add).add_edge(START, "add")
    builder.add_conditional_edges("add", lambda state: "add" if state["left"] else END)
    builder.compile(saver).invoke({"left": steps}, config(thread_id), durability="sync")


def test_a_step_of_a_long_list_takes_no_more_queries_than_one_of_a_short_list(tmp_path):
    create_store(db := tmp_path / "store.db")
    with closing(open_store(db)) as file:
        write(StoreSaver(file), 300)
    queries = []
    with history_of(db) as history:
        for outline in history.line:
            with calls_of(SqliteFile, "rows") as calls:
                step = history.step(outline)
            queries.append(len(calls))
    assert len(step.values["lines"]) == 300
    assert max(queries[270:]) <= max(queries[1:15])


def test_a_pass_over_a_thread_reads_the_pieces_of_many_steps_in_one_query(tmp_path):
    create_store(db := tmp_path / "store.db")
    with closing(open_store(db)) as file:
        write(StoreSaver(file), 100)
    with history_of(db) as history, calls_of(SqliteFile, "rows") as queries:
        steps = [history.step(outline) for outline in history.line]
    assert [line.split()[1] for line in steps[-1].values["lines"]] == [str(number) for number in range(100)]
    assert sum("backedge_contents" in sql for sql, *_ in queries) < 10


def test_a_pass_over_a_thread_reads_each_checkpoint_once(tmp_path):
    with stock_saver(db := tmp_path / "production.db") as saver:
        write(saver, 5)
    with history_of(db) as history, calls_of(DatabaseSource, "checkpoint") as reads:
        steps = [history.step(outline) for outline in history.line]
    assert [entry.id for _, entry in reads] == [step.id for step in steps]


def test_a_checkpoint_that_was_read_as_the_head_is_read_again_as_a_parent(tmp_path):
    with stock_saver(db := tmp_path / "production.db") as saver:
        write(saver, 2)
    with history_of(db) as history:
        *_, parent, head = history.line
        whole = history.step(head)
    execute(db, "UPDATE checkpoints SET thread_id = 'later' WHERE checkpoint_id = ?", (head.entry.id,))
    execute(db, "UPDATE writes SET thread_id = 'later' WHERE checkpoint_id = ? AND idx > 0", (parent.entry.id,))
    with history_of(db) as history:
        assert len(history.step(history.timeline.head).checkpoint.tasks[0].writes) == 1
        for table in ("checkpoints", "writes"):
            execute(db, f"UPDATE {table} SET thread_id = 't'")
        history.refresh()
        assert history.step(history.timeline.head) == whole


def test_a_refresh_looks_at_the_new_steps_alone(tmp_path, monkeypatch):
    with stock_saver(db := tmp_path / "production.db") as saver:
        write(saver, 60)
        with history_of(db) as history:
            write(saver, 1)
            seen, flows = set(), StepOutline.flows.fget
            monkeypatch.setattr(StepOutline, "flows", property(lambda self: seen.add(self.entry.id) or flows(self)))
            changed = history.refresh()
            assert seen == {outline.entry.id for outline in changed}
            assert len(changed) <= 4
            assert history.topology == History.open(history.source, "t").topology


def test_a_listing_takes_a_few_queries_for_a_hundred_threads_of_another_program(tmp_path):
    create_store(default_store())
    with stock_saver(db := tmp_path / "production.db") as saver:
        for number in range(120):
            write(saver, 1, f"thread {number}")
    with calls_of(SqliteFile, "rows") as queries:
        listed = backedge("threads", db).stdout.splitlines()
    assert [each.partition("  ")[0] for each in listed] == [f"thread {number}" for number in reversed(range(120))]
    assert len(queries) < 20


@pytest.mark.parametrize(
    ("command", "unneeded"), [("threads", {"backedge.history", "msgspec"}), ("history", {"msgspec", "platformdirs"})]
)
def test_a_reading_command_starts_without_what_it_does_not_need(command, unneeded):
    program = f"import sys, backedge.cli.{command}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-P", "-c", program], check=True, capture_output=True, text=True)
    assert unneeded.isdisjoint(imported.stdout.split())
