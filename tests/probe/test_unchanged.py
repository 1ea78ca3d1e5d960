"""A program gives the same results and checkpoints with the probe as without it, and the recording equals them."""

import json
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from backedge.model.protocol import Start
from backedge.store.format import open_store
from backedge.store.saver import StoreSaver
from support.projects import python_of
from support.rounds import ROUNDS
from support.running import running
from support.warm import python_command
from support.watching import watching

PROGRAMS = Path(__file__).parent / "programs"
sys.path.append(str(PROGRAMS))

import observed  # noqa: E402
import random_graphs  # noqa: E402

RELEASES = ["langgraph-0.6", "langgraph-1.0", "langgraph-newest"]


@pytest.fixture(params=["own", *(pytest.param(name, marks=pytest.mark.installs) for name in RELEASES)])
def python(request):
    return sys.executable if request.param == "own" else python_of(request.param)


def recorded(db):
    """As LangGraph's own serializer reads it."""
    with closing(StoreSaver(open_store(Path(db)), JsonPlusSerializer())) as saver:
        return observed.checkpoints_of(saver)


def command(python, program, *arguments):
    script = (PROGRAMS / program, *arguments)
    return python_command(*script) if python == sys.executable else [python, *script]


def bare_report(python, program, path, *arguments):
    subprocess.run(command(python, program, path, *arguments), check=True)
    return json.loads(path.read_text())


def assert_same(report, bare):
    assert report.keys() == bare.keys()
    for name in bare:
        one, other = observed.without_ids(report[name]), observed.without_ids(bare[name])
        assert (one[0], one[1] - other[1]) == (other[0], other[1] - one[1]), name


def test_random_graphs_are_unchanged_and_recorded_whole_stepped_or_not(python, tmp_path):
    path, seeds = tmp_path / "report.json", ("0", str(8 * ROUNDS - 1) if python == sys.executable else "9")
    bare, own = bare_report(python, "random_graphs.py", path, *seeds), {}
    for stepping in (False, True):
        with watching(*command(python, "random_graphs.py", path, *seeds), hold=stepping) as watched:
            watched.finish(stepping=stepping)
            report = json.loads(path.read_text())
            assert_same(report, bare)
            own |= {id_: each for case in report.values() for id_, each in case["own"].items()}
            assert recorded(watched.db) == own
            # The program calls each thread "1", and answers interrupts with further runs.
            assert len({run.thread_id for run in watched.runs}) == len(bare)


@pytest.mark.parametrize("seed", range(100, 100 + 4 * ROUNDS))
def test_a_random_graph_that_is_hosted_and_stepped_stores_what_a_plain_run_does(seed):
    _, _, saver = random_graphs.run(seed)
    with running(random_graphs.build(seed), mode="async" if seed % 2 else "sync") as rig:
        ended = rig.step_through(Start(random_graphs.INPUT))
        while rig.waiting:
            ended = rig.step_through(rig.resuming("yes"))
        assert ended.ending.status == "finished"
        # The host answers by id, which LangGraph stores with the task alone.
        plain, hosted = (
            observed.without_ids({"result": "", "own": {id_: _without_answers(each) for id_, each in found.items()}})
            for found in (observed.checkpoints_of(saver), recorded(rig.program.db))
        )
        assert hosted[1] - plain[1] == plain[1] - hosted[1]


def _without_answers(checkpoint):
    return {**checkpoint, "writes": [write for write in checkpoint["writes"] if "__resume__" not in write]}


def test_the_habits_of_programs_are_unchanged_and_recorded(python, tmp_path):
    path = tmp_path / "report.json"
    bare = bare_report(python, "habits.py", path)
    with watching(python, PROGRAMS / "habits.py", path, breakpoints=()) as watched:
        watched.finish()
        report, recording = json.loads(path.read_text()), recorded(watched.db)
        assert_same(report, bare)
        assert watched.remarks == []
        for name, case in report.items():
            for checkpoint_id, own in case["own"].items():
                # With durability="exit" the recording also has the steps in between.
                fields = ("ns", "step", "values") if name == "exit_durability" else own
                assert {key: recording[checkpoint_id][key] for key in fields} == {key: own[key] for key in fields}, name

        runs = {run.origin.graph: run for run in watched.runs}
        endings = {name: run.ending.status for name, run in runs.items() if run.ending.status != "finished"}
        assert endings == {
            "never": "failed",
            "left_early": "stopped",
            "cancelled": "stopped",
            "errors": "failed",
            "recursion_limit": "failed",
        }
        assert runs["errors"].ending.failure.node == "fails"
        assert "Recursion limit of 3" in runs["recursion_limit"].ending.failure.message
        assert len({runs[name].origin.pid for name in ("children", "child_by_fork", "child_by_spawn")}) == 3
        threads = Counter(name for name, _ in {(run.origin.graph, run.thread_id) for run in watched.runs})
        assert {name: count for name, count in threads.items() if count > 1} == {
            "gathered": 3,
            "threads": 3,
            "cached": 2,
        }
        steps = {name: watched.steps(run) for name, run in runs.items()}
        assert [step.nodes for step in steps["exit_durability"][2:4]] == [("a",), ("b",)]
        assert [step.entry.kind for step in steps["updated"][3:]] == ["update", "update", "loop"]
        assert steps["updated"][-1].values["log"] == ["a", "edit", "again", "b"]
        assert steps["cached"][-1].values["log"] == [1]
