"""`run --db`: the graph's code, on a thread that production wrote."""

from langgraph.types import Command

from backedge.model.protocol import Refused
from support import graphs
from support.databases import produce, steps_of
from support.running import running


def test_a_stale_interrupt_is_not_answered(db):
    produce(db, graphs.asks(), {"n": 0})
    with running(graphs.asks(), db=db) as rig:
        late = rig.resuming("ours")
        produce(db, graphs.asks(), Command(resume="theirs"))
        refused = rig.run(late)
        assert isinstance(refused, Refused)
        assert "moved thread 't' on" in repr(refused).replace("\\", "")
        assert rig.values["log"] == ["draft", "theirs", "send"]


def test_answer_and_fork(db, cli, tmp_path):
    (tmp_path / "app.py").write_text(
        "import operator\nfrom typing import Annotated, TypedDict\n"
        "from langgraph.graph import StateGraph\nfrom langgraph.types import interrupt\n"
        "class State(TypedDict):\n    n: int\n    log: Annotated[list, operator.add]\n"
        "graph = StateGraph(State).add_sequence([('draft', lambda s: {'log': ['draft']}),"
        " ('ask', lambda s: {'log': [interrupt('ok?')]}), ('send', lambda s: {'log': [s['n']]})])\n"
        "graph.set_entry_point('draft')\n"
    )
    produce(db, graphs.asks(), {"n": 0})
    paused_at = steps_of(db)[-1].id
    trace = ("trace", f"{tmp_path}/app.py:graph", "--db", db, "--thread", "t")
    cli(*trace, "--resume", '"yes"')
    assert steps_of(db)[-1].values["log"] == ["draft", "yes", 0]
    cli(*trace, "--write", "--from", paused_at, "--set", '{"n": 7}', "--resume", '"no"')
    last = steps_of(db)[-1]
    assert last.values["log"] == ["draft", "no", 7]
    assert [(change.reducer, change.inferred) for change in last.changes] == [("operator.add", False)]
