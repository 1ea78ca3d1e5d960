"""The same findings reach the commands, the public function and the screen."""

import json
import logging
import operator
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from click.testing import CliRunner
from langgraph.graph import START
from langgraph.pregel._loop import PregelLoop
from langgraph.types import interrupt

import backedge
from backedge.cli.history import history
from backedge.errors import BackedgeError
from backedge.examples import mistakes
from backedge.examples.mistakes_showcase import SHOWCASE
from backedge.findings.rules import RULES
from backedge.findings.scan import Scan
from backedge.history.thread import History
from backedge.model.protocol import Edit
from backedge.service.branching import plan_fork
from backedge.service.session import Session
from backedge.sources.address import open_database
from backedge.tui.tabs.findings import FindingsTab
from support import cli
from support.findings import foreign, gives, line, stored_findings
from support.running import running
from support.screen import open_screen


def scanned(rig):
    scan = Scan(rig.history)
    list(scan.read())
    return scan


def test_each_sample_is_named_after_a_rule():
    assert [sample.title for sample in SHOWCASE.samples({})] == list(mistakes.GRAPHS)
    assert mistakes.GRAPHS.keys() <= RULES.keys()


@pytest.fixture(scope="module")
def gallery():
    return mistakes.build({})


@pytest.mark.parametrize("code", mistakes.GRAPHS)
def test_a_sample_shows_its_own_mistake_alone(code, gallery):
    with running(gallery) as rig:
        rig.start({"mistake": code})
        if code == "misrouted-answer":
            rig.run(rig.resuming("yes"))
        elif code == "abandoned-interrupt":
            rig.start({"mistake": code})
        (finding,) = stored_findings(rig.history)
        assert scanned(rig).on(rig.history.line) == (finding,)
    assert finding.code == code
    assert all([finding.node, finding.message, finding.fix, finding.evidence])
    assert code == "abandoned-interrupt" or Path(finding.location[0]).name.startswith("mistakes")


@pytest.mark.parametrize("code", [code for code in mistakes.GRAPHS if code != "blocked-loop"])
def test_what_stored_data_can_show_needs_no_notes(code, tmp_path):
    inputs = [{}, {}] if code == "abandoned-interrupt" else []
    findings = foreign(mistakes.GRAPHS[code](), tmp_path / "db", *inputs, durability="sync")
    # The samples of these two are in the part that needs a live run.
    is_missed = RULES[code].unwatched == "none" or code in ("dropped-key", "swallowed-interrupt")
    assert [each.code for each in findings] == ([] if is_missed else [code])


def test_each_branch_has_its_own_findings():
    def work(state):
        return {"log": ["done"]} if state["status"] == "sound" else {"lgo": []}

    with running(line(mistakes.Order, first=gives(status="broken"), work=work)) as rig:
        rig.start({})
        rig.run(plan_fork(rig.history, rig.after("first")).edited([Edit("status", "sound")]).fork)
        scan, timeline = scanned(rig), rig.history.timeline
        assert [len(scan.on(timeline.line(branch))) for branch in (0, 1)] == [1, 0]


def test_strict_fails_on_a_finding_unless_it_is_ignored():
    command = ("trace", "example:mistakes", "--input", '{"mistake": "dropped-key"}', "--strict")
    *items, end = cli.json_lines(*command, status=1)
    (finding,) = [item for item in items if item["type"] == "finding"]
    assert (finding["code"], finding["node"], finding["step"]) == ("dropped-key", "classify", 1)
    assert (end["type"], end["status"]) == ("end", "finished")
    assert "catgory" not in cli.backedge(*command, "--ignore", "dropped-key:classify").stdout
    assert "Did you mean dropped-key?" in cli.refusal(*command, "--ignore", "dropped-keys")


def test_history_prints_findings_and_reads_only_the_steps_that_it_prints(tmp_path, monkeypatch):
    db = str(tmp_path / "db")
    foreign(mistakes.stalled_join(), db)

    def printed(*options):
        return CliRunner().invoke(history, ["t", "--db", db, *options], catch_exceptions=False).stdout

    assert "! stalled-join · ship · step 2" in printed()
    assert "stalled-join" not in printed("--ignore", "stalled-join")
    read, step = [], History.step
    monkeypatch.setattr(History, "step", lambda self, outline: read.append(outline) or step(self, outline))
    assert [json.loads(each)["type"] for each in printed("--last", "1", "--json").splitlines()] == ["step", "finding"]
    assert len(read) == 1


def test_a_conflict_is_withdrawn_if_a_step_follows(tmp_path):
    class Summed(TypedDict):
        n: Annotated[int, operator.add]

    builder = line(Summed, a=gives(n=1)).add_node("b", gives(n=2)).add_edge(START, "b")
    assert foreign(builder, tmp_path / "db") == []
    with closing(open_database(str(tmp_path / "db"))) as source:
        stored, entries = History(source, "t"), source.index("t")
        scan = Scan(stored)
        for part in (entries[:-1], entries[-1:]):  # As when another program is between its two commits.
            stored.timeline.absorb(part, {})
            scan.catch_up()
            list(scan.read())
        assert scan.on(stored.line) == ()


class TestTheFunction:
    def test_gives_steps_values_and_interrupts(self):
        builder = line(mistakes.Order, a=gives(log=["a"]), b=lambda _: {"status": interrupt("ok?")})
        run = backedge.trace(builder, {"price": 1}, resume=["yes"])
        assert [step.nodes for step in run.steps] == [(), ("__start__",), ("a",), ("b",)]
        assert [(change.channel, change.effect) for change in run.steps[2].changes] == [("log", "append")]
        assert (run.status, run.values) == ("finished", {"price": 1, "status": "yes", "log": ["a"]})
        assert [each.value for each in run.interrupts] == ["ok?"]

    def test_leaves_nothing_behind(self, home, monkeypatch):
        def borrowed():
            root = logging.getLogger()
            return (
                sys.stdout,
                sys.stderr,
                sys.breakpointhook,
                dict(os.environ),
                root.level,
                [*root.handlers],
                dict(vars(PregelLoop)),
            )

        def remember(state, store):
            store.put(("notes",), "key", {"n": 1})

        backedge.trace(line(mistakes.Order, remember=remember), {})  # The first one sets the hooks, which stay.
        monkeypatch.delattr(PregelLoop, "_put_checkpoint_fut", raising=False)
        before = borrowed()
        assert backedge.trace(line(mistakes.Order, remember=remember), {}).status == "finished"
        assert borrowed() == before
        assert not home.exists()

    async def test_works_inside_an_async_test(self):
        assert backedge.trace(mistakes.lossy_type(), {}, ignore=["lossy-type"]).findings == []

    @pytest.mark.parametrize(
        ("graph", "options", "advice"),
        [
            (mistakes.lossy_type(), {"ignore": ["lossy"]}, "lossy-type"),
            (mistakes.lossy_type(), {"resume": "yes"}, "resume=\\['yes'\\]"),
            ("graph.py:graph", {}, "the graph itself"),
            (42, {}, "graph"),
        ],
    )
    def test_refuses_bad_input(self, graph, options, advice):
        with pytest.raises(BackedgeError, match=advice):
            backedge.trace(graph, {}, **options)


async def test_the_screen_marks_a_finding_and_goes_to_it():
    async with open_screen("example:mistakes", input={"mistake": "dropped-key"}, size=(120, 36)) as screen:
        await screen.until_phase("finished")
        await screen.until_text("! 1 finding")
        assert ("dropped-key", "classify") in screen.view.marks.flagged
        await screen.press("exclamation_mark")
        await screen.until(lambda view: view.step.id == view.findings[0].checkpoint_id)
        await screen.until_text("Did you mean 'category'?")
        assert screen.app.screen.query_one(FindingsTab).selected == screen.view.findings[0]


async def test_the_key_goes_round_the_findings_of_a_foreign_thread(tmp_path):
    builder = line(mistakes.Order, a=gives(log=["a"]), b=lambda state: {"log": [*state["log"], "b"]})
    foreign(builder, tmp_path / "db", {"cont": 1, "tag": 2})
    async with open_screen(Session(open_database(str(tmp_path / "db"))), thread_id="t", size=(120, 36)) as screen:
        await screen.until_text("! 3 findings")
        first, second, third = screen.view.findings
        tab = screen.app.screen.query_one(FindingsTab)
        for finding in (third, first, second, third):
            await screen.press("exclamation_mark")
            await screen.until(lambda view, at=finding: tab.selected == at and view.step.id == at.checkpoint_id)
        await screen.click("dropped-key")
        await screen.until(lambda view: view.step.id == first.checkpoint_id)


async def test_a_repeat_is_known_while_its_interrupt_waits():
    async with open_screen("example:mistakes", input={"mistake": "repeated-on-resume"}) as screen:
        await screen.until(lambda view: view.waiting and view.findings)
        assert [(each.code, each.node) for each in screen.view.findings] == [("repeated-on-resume", "checkout")]


async def test_a_live_run_pauses_where_it_makes_no_progress():
    async with open_screen("example:mistakes", input={"mistake": "no-progress"}) as screen:
        await screen.until(lambda view: view.phase == "held" and view.findings)
        assert screen.view.findings[0].checkpoint_id == screen.view.line[-1].entry.id
