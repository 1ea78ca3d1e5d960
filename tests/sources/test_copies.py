"""A fork of another program's thread goes to a copy, and what a program encrypts stays encrypted."""

import json
import runpy
from contextlib import closing

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.errors import InvalidUpdateError
from langgraph.types import Command
from server.served import conflict

from backedge.base.paths import default_store
from backedge.debugger.copies import is_anothers
from backedge.drivers.inprocess import InProcessDriver
from backedge.model.protocol import CheckpointAddress, CopyThread, Fork, Program, Reply
from backedge.probe.host.storage import Storage
from backedge.service.opening import run_session
from backedge.service.session import Session
from backedge.service.tracing import trace_thread
from backedge.sources.address import is_postgres, open_database, prepare
from support import graphs
from support.cli import backedge, json_lines, refusal
from support.databases import Reversing, config, execute, files_holding, history_of, produce, steps_of, stock_saver
from support.running import running
from support.screen import open_screen

SOURCE = """
import operator, os
from typing import Annotated, TypedDict
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    note: str

class Reversing:
    encrypt = lambda self, text: ("reversed", text[::-1])
    decrypt = lambda self, name, text: text[::-1]

def reply(state):
    print(state.get("note"))
    FakeListChatModel(responses=["ok"]).invoke(str(state))
    if state["log"][-1] == "fail":
        raise ValueError(state["note"])
    if state["log"][-1] == "crash":
        os._exit(1)
    return {"log": [interrupt("ok?") if state["log"][-1] == "ask" else "reply"]}

graph = StateGraph(State).add_node(reply).add_edge(START, "reply")
encrypted = graph.compile(InMemorySaver(serde=EncryptedSerializer(Reversing())))
"""
CIPHER = EncryptedSerializer(Reversing())
PRIVATE = "PATIENT-HAS-GOUT"
TURNS = ["one", "reply", "two", "reply"]


class Application:
    """A program that keeps its threads in `db`."""

    def __init__(self, folder, db):
        self.db, self.path, self.serde = db, folder / "app.py", None
        self.path.write_text(SOURCE)
        self._builder = runpy.run_path(str(self.path))["graph"]

    def say(self, *turns, **options):
        with stock_saver(self.db, self.serde) as saver:
            for turn in turns:
                given = turn if isinstance(turn, Command) else {"log": [turn], "note": PRIVATE}
                self._builder.compile(saver).invoke(given, config(), **options)

    @property
    def history(self):
        with stock_saver(self.db, self.serde) as saver:
            return list(self._builder.compile(saver).get_state_history(config()))

    @property
    def log(self):
        return self.history[0].values["log"]

    @property
    def first_turn(self):
        return next(each.config["configurable"]["checkpoint_id"] for each in self.history if each.metadata["step"] == 0)

    def command(self, *args, name="graph", thread="t"):
        return "trace", f"{self.path}:{name}", "--db", self.db, "--thread", thread, *args


@pytest.fixture
def app(tmp_path, db):
    return Application(tmp_path, db)


def stored_ids(*db):
    return [thread["thread_id"] for thread in json_lines("threads", *db)]


def test_a_fork_goes_to_a_copy_that_can_be_found_and_continued(app):
    app.say("one", "two")
    before = app.history
    done = backedge(*app.command("--from", app.first_turn, "--json"))
    *steps, end = map(json.loads, done.stdout.splitlines())
    (copy_id,) = stored_ids()
    assert (end["thread_id"], end["values"]["log"], len(steps)) == (copy_id, ["one", "reply"], 2)
    assert f"copy in Backedge's store: --thread {copy_id}" in done.stderr
    turn = ("--input", '{"log": ["more"]}')
    backedge("trace", f"{app.path}:graph", "--thread", copy_id, *turn)
    assert json_lines(*app.command(*turn, thread=copy_id))[-1]["values"]["log"] == [
        "one",
        "reply",
        *["more", "reply"] * 2,
    ]
    assert json_lines(*app.command("--from", app.first_turn, thread=copy_id))[-1]["thread_id"] == copy_id
    assert (app.history, stored_ids(app.db), stored_ids()) == (before, ["t"], [copy_id])


def test_an_edit_of_the_head_goes_to_a_copy_and_a_bad_one_makes_none(app):
    app.say("one", "ask")
    before = app.history
    assert "no field 'nope'" in refusal(*app.command("--set", '{"nope": 1}'))
    assert stored_ids() == []
    end = json_lines(*app.command("--set", '{"note": "edited", "log": ["ask"]}', "--resume", '"yes"'))[-1]
    assert (end["values"]["note"], end["values"]["log"][-1], app.history) == ("edited", "yes", before)


def test_write_makes_the_fork_the_real_head(app):
    app.say("one", "two")
    backedge(*app.command("--from", app.first_turn, "--write"))
    assert (app.log, stored_ids()) == (["one", "reply"], [])


def test_an_answer_and_a_new_turn_go_to_the_real_thread_which_stays_the_programs(app):
    app.say("ask")
    backedge(*app.command("--resume", '"yes"'))
    backedge(*app.command("--input", '{"log": ["two"]}'))
    backedge(*app.command("--from", app.first_turn))
    assert app.log == ["ask", "yes", "two", "reply"]


def test_a_retry_that_needs_a_fork_goes_to_the_real_thread(db):
    with pytest.raises(InvalidUpdateError, match="only one value per step"):
        produce(db, conflict(), {"n": 0})
    before = len(steps_of(db))
    program = Program("test", prepare(db))
    with closing(Session(open_database(db), InProcessDriver(program, conflict()), program)) as session:
        session.load(print)
        for _ in range(2):  # Only the first retry shows that the stored writes conflict.
            *_, result = trace_thread(session, "t", None, print)
    assert (result.thread_id, len(steps_of(db)), stored_ids()) == ("t", before + 1, [])


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("turn", ["two", Command(resume="yes")])
def test_a_thread_is_backedges_own_until_the_program_moves_it(app, turn, durability):
    """The database is one that Backedge made, and the program uses too."""
    backedge(*app.command("--input", '{"log": ["ask"]}'))
    assert json_lines(*app.command("--from", app.first_turn))[-1]["thread_id"] == "t"
    app.say(turn, durability=durability)
    with history_of(app.db) as history:
        assert is_anothers(history)


@pytest.mark.parametrize("name", ["sends", "chat", "nested", "asks_within", "channels"])
def test_a_copy_shows_what_its_original_shows(db, name):
    make, given = graphs.GRAPHS[name]
    produce(db, make(), given)
    original = steps_of(db)
    with running(make(), db=db) as rig:
        rig.driver.send(CopyThread(1, "t", Fork(CheckpointAddress(original[0].id))))
        reply = rig.until(Reply)
    assert reply.error is None
    assert steps_of(default_store(), reply.copy_id) == original


def test_a_copy_needs_no_task_paths_from_an_older_sqlite_saver(tmp_path):
    produce(db := tmp_path / "old.db", graphs.loop(), {"n": 0})
    with closing(Storage(prepare(str(db)), None)) as storage:
        assert storage.database.task_paths("t")
        execute(db, "ALTER TABLE writes DROP COLUMN task_path")
        assert storage.database.task_paths("t") == {}


def test_a_fork_reads_the_postgres_schema_that_is_named(tmp_path, postgres_url):
    execute(postgres_url, "CREATE SCHEMA agents")
    app = Application(tmp_path, f"{postgres_url}?options=-csearch_path%3Dagents")
    app.say("one", "two")
    assert json_lines(*app.command("--from", app.first_turn))[-1]["values"]["log"] == ["one", "reply"]
    backedge(*app.command("--input", '{"log": ["three"]}'))
    assert app.log == [*TURNS, "three", "reply"]


def test_a_crash_is_noted_on_the_copy(app):
    app.say("one")
    backedge(*app.command("--from", app.first_turn, "--set", '{"log": ["crash"]}'), status=1)
    assert [thread["status"] for thread in json_lines("threads")] == ["failed"]


async def test_the_screen_forks_a_copy_and_goes_on_with_it(app):
    app.say("one", "two")
    async with open_screen(f"{app.path}:graph", db=app.db, thread_id="t") as screen:
        await screen.until_phase("finished")
        screen.bench.state.cursor.go_to(app.first_turn)
        await screen.settle()
        await screen.press("f")
        assert "This goes to a copy" in screen.words()
        await screen.press("s")
        await screen.until(lambda view: view.copy and view.phase == "held")
        await screen.press("c")
        view = await screen.until(lambda view: view.phase == "finished" and len(view.branches) == 2)
        assert (view.step.values["log"], [view.thread_id]) == (["one", "reply"], stored_ids())
        assert "copy of t" in screen.text()
        await screen.press("left", "f")
        assert "another program's" not in screen.words()
        await screen.press("c")
        await screen.until(lambda view: view.phase == "finished" and len(view.branches) == 3)
    assert (app.log, len(stored_ids())) == (TURNS, 1)


async def test_the_screen_changes_the_real_thread_only_after_naming_the_consequence(app):
    app.say("one", "two")
    async with open_screen(f"{app.path}:graph", db=app.db, thread_id="t") as screen:
        await screen.until_phase("finished")
        screen.bench.state.cursor.go_to(app.first_turn)
        await screen.settle()
        await screen.press("f")
        await screen.burst("o", "c")  # The second key is typed ahead, and must not confirm.
        assert "will no longer see any later step or turn" in screen.words()
        assert app.log == TURNS
        await screen.press("c")
        await screen.until(lambda view: view.phase == "finished" and len(view.branches) == 2)
    assert (app.log, stored_ids()) == (["one", "reply"], [])


def clear_rows(db):
    tables = ("checkpoint_blobs", "checkpoint_writes") if is_postgres(db) else ("checkpoints", "writes")
    types = {kind for table in tables for (kind,) in execute(db, f"SELECT DISTINCT type FROM {table}")}
    return {kind for kind in types if "+" not in kind} - {"empty"}


@pytest.mark.parametrize("made_by_backedge", [False, True])
def test_clear_rows_never_join_encrypted_ones(app, home, made_by_backedge):
    if made_by_backedge:
        run_session(f"{app.path}:graph", app.db).close()
    app.serde = CIPHER
    app.say("one")
    turn = ("--input", json.dumps({"log": ["two"], "note": PRIVATE}))
    for command in (app.command(*turn), app.command(*turn, thread="new"), app.command("--from", app.first_turn)):
        assert "holds encrypted checkpoints" in refusal(*command)
    for thread in ("t", "new"):
        backedge(*app.command(*turn, name="encrypted", thread=thread))
    assert (app.log, clear_rows(app.db), files_holding(home, PRIVATE)) == (TURNS, set(), [])
    assert not files_holding(app.path.parent, PRIVATE)


def test_a_copy_of_an_encrypted_thread_is_encrypted_and_stays_so(app, home):
    app.serde = CIPHER
    app.say("one", "two")
    assert "cannot be read: encrypted" in backedge(*app.command("--from", app.first_turn, name="encrypted")).stdout
    (copy_id,) = stored_ids()
    turn = ("--thread", copy_id, "--input", '{"log": ["fail"]}')
    assert "holds encrypted checkpoints" in refusal("trace", f"{app.path}:graph", *turn)
    assert f"ValueError: {PRIVATE}" in backedge("trace", f"{app.path}:encrypted", *turn, status=1).stderr
    assert (app.log, files_holding(home, PRIVATE)) == (TURNS, [])
    assert json_lines("trace", f"{app.path}:graph", "--input", '{"log": ["x"]}')[-1]["status"] == "finished"


async def test_the_screen_shows_an_error_that_it_does_not_store(app, home):
    app.serde = CIPHER
    app.say("one")
    async with open_screen(f"{app.path}:encrypted", db=app.db, thread_id="t") as screen:
        screen.bench.state.control.begin({"log": ["fail"]}, same_thread=True)
        view = await screen.until_phase("failed")
    assert (view.failure.message, files_holding(home, PRIVATE)) == (f"ValueError: {PRIVATE}", [])
