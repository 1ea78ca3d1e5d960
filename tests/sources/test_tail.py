"""Reading only the newest steps of another program's SQLite file."""

from pathlib import Path

import pytest

from support import graphs
from support.databases import config, execute, produce, steps_of, stock_saver
from support.reading import last_steps

COUNTERS = Path("/proc/self/io")


@pytest.mark.parametrize("paths", [True, False])
def test_the_last_steps_are_those_of_the_whole_history(tmp_path, monkeypatch, paths):
    monkeypatch.setattr("backedge.sources.sqlite._SMALL_STATE", 0)
    db = tmp_path / "production.db"
    for name, (build, graph_input) in graphs.GRAPHS.items():
        for _ in range(2):
            produce(db, build(), graph_input, name)
    with stock_saver(db) as saver:
        graph = graphs.loop().compile(saver)
        past = list(graph.get_state_history(config("loop")))[4]
        graph.invoke(None, graph.update_state(past.config, {"n": -2}))
    if not paths:
        execute(db, "ALTER TABLE writes DROP COLUMN task_path")
    for name in graphs.GRAPHS:
        whole = steps_of(db, name)
        for count in (1, 2, 5, 10**30):
            assert last_steps(db, name, count) == whole[-count:], (name, count)


@pytest.mark.skipif(not COUNTERS.exists(), reason="Only Linux counts the bytes that a process reads")
@pytest.mark.parametrize("paths", [True, False])
def test_the_states_before_them_are_not_read(tmp_path, paths):
    db = tmp_path / "production.db"
    with stock_saver(db) as saver:
        graph = graphs.chain(a=lambda _: {"log": ["x" * 4000]}).compile(saver)
        for _ in range(80):
            graph.invoke({"n": 0}, config())
    if not paths:
        execute(db, "ALTER TABLE writes DROP COLUMN task_path")
    before = int(COUNTERS.read_text().split()[1])
    (step,) = last_steps(db, "t", 1)
    assert int(COUNTERS.read_text().split()[1]) - before < db.stat().st_size / 8
    assert len(step.values["log"]) == 80
