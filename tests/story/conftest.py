import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver


@pytest.fixture
def run_unwatched(tmp_path):
    """Runs a graph on LangGraph's own saver. Returns the options that name its database."""

    def run(graph, *inputs, durability="sync"):
        with closing(sqlite3.connect(tmp_path / "theirs.db", check_same_thread=False)) as connection:
            saved = graph.copy({"checkpointer": SqliteSaver(connection)})
            for each in inputs:
                saved.invoke(each, {"configurable": {"thread_id": "t"}}, durability=durability)
        return ["--db", tmp_path / "theirs.db"]

    return run


@pytest.fixture(params=["record", "run_unwatched"])
def run_either(request):
    return request.getfixturevalue(request.param)
