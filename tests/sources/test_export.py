import json
import stat
from contextlib import closing
from types import SimpleNamespace

import pytest
from langgraph.types import Command

from backedge.sources.address import open_database
from backedge.sources.export import export_thread
from support import graphs
from support.databases import execute, history_of, produce, steps_of
from support.running import running


def test_the_file_reads_the_same_elsewhere_with_its_notes(db, cli, tmp_path, monkeypatch):
    produce(db, graphs.loop(), {"n": 0}, "other")
    with running(graphs.asks_within(), db=db) as rig:
        rig.start({"n": 0})
    expected, out = steps_of(db), tmp_path / "out.db"
    said = json.loads(cli("export", "t", out, "--db", db, "--json").stdout)
    assert said == {"thread_id": "t", "file": str(out), "checkpoints": len(expected), "caveat": None, "masked": []}
    monkeypatch.setenv("BACKEDGE_HOME", str(tmp_path / "elsewhere"))
    assert steps_of(out) == expected
    assert any(step.own_notes for step in expected)
    with history_of(out) as history:
        assert {"inner", "beside"} <= set(history.launch.graph.nodes)
    assert execute(out, "SELECT DISTINCT thread_id FROM checkpoints") == [("t",)]
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert [path.name for path in tmp_path.iterdir() if "out" in path.name or path.name[0] == "."] == ["out.db"]


def test_langgraph_resumes_the_file(db, cli, tmp_path):
    def build():
        return graphs.chain(
            graphs.Order,
            pick=lambda s: {"item": graphs.Item(name="pen")},
            pack=lambda s: {"extras": [s.item, graphs.Item(name=graphs.interrupt("and?"))]},
        )

    produce(db, build(), {"n": 4})
    cli("export", "t", tmp_path / "out.db", "--db", db)
    assert produce(tmp_path / "out.db", build(), Command(resume="ink")) == produce(db, build(), Command(resume="ink"))


@pytest.mark.parametrize("name", [name for name in graphs.GRAPHS if name != "nested_unsaved"])
def test_a_source_with_no_rows_is_exported_from_its_records(name, tmp_path):
    db, out, (build, graph_input) = tmp_path / "in.db", tmp_path / "out.db", graphs.GRAPHS[name]
    produce(db, build(), graph_input)
    with closing(open_database(str(db))) as source:
        rowless = SimpleNamespace(
            **{key: getattr(source, key) for key in ("index", "checkpoint", "notes", "launches", "secrets_of")}
        )
        assert "not for resuming" in export_thread(rowless, "t", out).caveat

    def shown(path):
        return [
            (step.checkpoint, step.nodes, step.changes, step.edges, step.entry.anchor_id) for step in steps_of(path)
        ]

    assert shown(out) == shown(db)
    sent = "SELECT DISTINCT task_path FROM writes WHERE task_path LIKE '~__pregel_push, 0%' ORDER BY 1"
    assert execute(out, sent) == execute(db, sent)


def test_it_never_overwrites_and_leaves_nothing_on_failure(cli, tmp_path):
    db = tmp_path / "in.db"
    produce(db, graphs.loop(), {"n": 0})
    before = db.read_bytes()
    assert "already exists" in cli("export", "t", db, "--db", db, status=2).stderr
    assert "no thread" in cli("export", "nope", tmp_path / "out.db", "--db", db, status=2).stderr
    assert "Cannot write" in cli("export", "t", tmp_path / "missing" / "out.db", "--db", db, status=2).stderr
    assert (list(tmp_path.iterdir()), db.read_bytes()) == ([db], before)
