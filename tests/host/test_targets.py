"""Every form of TARGET, through the real command."""

import json
import sqlite3
from contextlib import closing

import pytest

from support.cli import backedge, json_lines, refusal
from support.processes import write_graph

FORMS = """
    from contextlib import asynccontextmanager, contextmanager
    from langgraph_sdk.runtime import ServerRuntime

    print("imported")
    builder = chain(first)
    compiled = builder.compile()
    alive = []

    def needs_resource(state):
        return {"log": alive}

    def factory(config):
        def configured(state):
            return {"log": [config["configurable"]["word"]]}
        return chain(configured)

    async def async_factory(runtime: ServerRuntime, config):
        alive.append(runtime.execution_runtime.context["word"])
        return chain(needs_resource).compile()

    @contextmanager
    def managed():
        alive.append("first")
        yield chain(needs_resource).compile()
        alive.clear()

    @asynccontextmanager
    async def async_managed(config):
        with managed() as graph:
            yield graph
        open("closed", "w").close()
"""
WORD = '{"word": "first"}'


def values(target, *options, **keywords):
    return json_lines("trace", target, "--input", "{}", *options, **keywords)[-1]["values"]


@pytest.mark.parametrize(
    "target",
    ["app.py", "app.py:builder", "app:compiled", "app.py:factory", "app.py:async_factory", "app.py:async_managed"],
)
def test_forms(tmp_path, target):
    write_graph(tmp_path / "app.py", FORMS)
    assert values(target, "--config", WORD, "--context", WORD, cwd=tmp_path) == {"log": ["first"]}
    assert (tmp_path / "closed").exists() == target.endswith("managed")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    write_graph(
        folder / "src/agent/graph.py",
        """
        from agent.words import WORD
        from .words import WORD as SAME

        def second(state):
            return {"log": [WORD, SAME]}

        one, two = chain(first), chain(first, second)
        """,
    )
    (folder / "src/agent/__init__.py").write_text("from agent.graph import one")
    (folder / "src/agent/words.py").write_text("import os\nWORD = os.environ['BACKEDGE_TEST_WORD']")
    (folder / ".env").write_text("BACKEDGE_TEST_WORD=from-file\n", encoding="utf-8-sig")
    graphs = {"one": "./src/agent/graph.py:one", "two": {"path": "agent.graph:two"}, "js": "./graph.ts:graph"}
    (folder / "langgraph.json").write_text(
        json.dumps({"graphs": graphs, "dependencies": [".", "httpx"], "env": ".env", "new": 1})
    )
    return folder


def test_a_project_whose_package_is_called_agent(project, monkeypatch):
    monkeypatch.setenv("BACKEDGE_TEST_WORD", "from-shell")
    assert values(f"{project}/langgraph.json:two") == {"log": ["first", "from-file", "from-file"]}
    assert values(".:one", cwd=project) == {"log": ["first"]}
    assert values(f"{project}/src/agent/graph.py:two") == {"log": ["first", "from-shell", "from-shell"]}


def test_a_project_with_several_graphs_lists_them(project):
    assert all(f"langgraph.json:{name}" in refusal("graph", project) for name in ("one", "two"))
    assert "JavaScript" in refusal("graph", f"{project}:js")


def test_a_wrong_name_lists_the_graphs(tmp_path):
    write_graph(tmp_path / "app.py", "one, two = chain(first), chain(first).compile()")
    message = refusal("graph", "app.py:three", cwd=tmp_path)
    assert "app.py:one" in message
    assert "app.py:two" in message
    assert "does not exist" in refusal("graph", "nope.py:graph", cwd=tmp_path)
    assert "no file or module 'nope'" in refusal("graph", "nope:graph", cwd=tmp_path)


@pytest.mark.cold_start
def test_an_import_error_shows_the_users_frames_alone(tmp_path):
    (tmp_path / "helper.py").write_text("import not_installed")
    message = backedge("graph", write_graph(tmp_path / "app.py", "import helper"), status=2).stderr
    assert [line.split('"')[1] for line in message.splitlines() if 'File "' in line] == [
        str(tmp_path / "app.py"),
        str(tmp_path / "helper.py"),
    ]


def test_the_users_own_database_is_written_only_when_named(tmp_path):
    source = """
        import sqlite3
        from langgraph.checkpoint.sqlite import SqliteSaver

        saver = SqliteSaver(sqlite3.connect("own.db", check_same_thread=False))
        saver.setup()
        graph = chain(first).compile(checkpointer=saver)
    """
    write_graph(tmp_path / "app.py", source)

    def contents():
        with closing(sqlite3.connect(tmp_path / "own.db")) as db:
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            return tables, db.execute("SELECT count(*) FROM checkpoints").fetchone()[0]

    assert "SqliteSaver is not used" in backedge("trace", "app.py", "--input", "{}", cwd=tmp_path).stderr
    assert contents() == ({"checkpoints", "writes"}, 0)
    values("app.py", "--db", "own.db", "--thread", "t", cwd=tmp_path)
    assert contents() == ({"checkpoints", "writes"}, 3)
    assert json_lines("history", "t", "--db", "own.db", cwd=tmp_path)[-1]["changes"][0]["reducer"] == "operator.add"


def test_stdout_holds_only_json_whatever_a_node_prints(tmp_path):
    source = """
        def noisy(state):
            print("\\x1b[2Jprinted")
            os.system("echo spawned")
            return {"log": [float("nan"), b"\\xff", {1}]}

        graph = chain(noisy)
    """
    done = backedge("trace", write_graph(tmp_path / "app.py", source), "--input", "{}", "--json")
    assert json.loads(done.stdout.splitlines()[-1])["values"]["log"][0] == "NaN"
    assert "\\x1b[2Jprinted" in done.stderr
    assert "\x1b" not in done.stdout + done.stderr


def test_graph_draws_the_project_in_the_working_folder(tmp_path):
    assert "retrieve" in backedge("graph", cwd=tmp_path).stdout
    write_graph(tmp_path / "app.py", "graph = chain(first)")
    (tmp_path / "langgraph.json").write_text('{"graphs": {"only": "./app.py:graph"}}')
    assert "first" in backedge("graph", cwd=tmp_path).stdout
