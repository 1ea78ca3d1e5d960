"""A thread is "same" only if all of it was compared."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import uuid
from contextlib import closing

import httpx
import numpy as np
import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.config import get_config, get_store, get_stream_writer
from langgraph.store.memory import InMemoryStore

import backedge
from backedge.base.generated import IdSet
from backedge.base.paths import default_store
from backedge.errors import BackedgeError
from backedge.probe import ids
from support import cli, warm
from support.gallery import SOUND, Example
from support.replaying import asks, chain, divergence, record, same, unchecked
from support.running import running
from support.warm import python_command
from support.watching import write_program

APP = """
    import os, sqlite3, sys
    from langgraph.graph import START, StateGraph

    def first(state):
        return {"n": state["n"] + 1}

    def last(state):
        if store := os.environ.get("KILLED_ONCE_IN"):
            while len(sqlite3.connect(store).execute("SELECT 1 FROM checkpoints").fetchall()) < 3:
                os.sched_yield()
            os.kill(os.getpid(), 9)
        return {"n": state["n"] * 10}

    graph = StateGraph(dict).add_sequence([first, last]).add_edge(START, "first").compile()
    if __name__ == "__main__":
        for each in sys.argv[1:]:
            graph.invoke({"n": int(each)})
"""


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_program(tmp_path / "app.py", APP)


def recording(app, name, *numbers, status=0):
    cli.backedge("record", "--out", name, "--", *python_command(app, *numbers), fresh=True, status=status)
    return name


def cut_recording(app):
    """Its last step is lost, as when the disk is full."""
    with closing(sqlite3.connect(recording(app, "cut.db", "1"))) as db, db:
        last = "checkpoint_id = (SELECT max(checkpoint_id) FROM checkpoints)"
        for table in ("backedge_notes", "checkpoints"):
            db.execute(f"DELETE FROM {table} WHERE {last}")
    return "cut.db"


def damaged(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        assert db.execute(statement).rowcount
    return file


def test_the_output_lists_what_is_not_the_same_by_its_input_and_ends_with_totals(app):
    recording(app, "three.db", "1", "2", "3")
    app.write_text(app.read_text().replace("* 10", "* 10 + (state['n'] == 3)"))
    first, *_, totals = lines = cli.backedge("replay", "three.db", "app.py:graph", status=1).stdout.splitlines()
    assert (first.startswith("diverged  "), "2" in first.partition("·")[0]) == (True, True)
    assert (totals, str(lines).count("thread ")) == ("3 threads: 2 same, 1 diverged · 0 calls reused", 1)


def test_a_cut_recording_is_incomplete_unless_what_it_has_differs(app):
    (result,) = cli.json_lines("replay", cut_recording(app), "app.py:graph", status=3)
    assert (result["result"], "It is cut" in result["unchecked"][0]["why"]) == ("incomplete", True)
    cli.backedge("replay", "cut.db", "--", *python_command(app, "1"), status=3, fresh=True)
    app.write_text(app.read_text().replace("+ 1", "+ 2"))
    cli.backedge("replay", "cut.db", "app.py:graph", status=1)


def test_the_recording_of_a_replay_that_stopped_short_is_incomplete(app):
    asking = "from langchain_core.language_models import FakeListChatModel as Model\n" + app.read_text()
    app.write_text(asking.replace('state["n"] * 10', 'Model(responses=["a"]).invoke("old").content'))
    recording(app, "old.db", "1")
    app.write_text(app.read_text().replace('"old"', '"newer"'))
    cli.backedge("replay", "old.db", "app.py:graph", "--out", "short.db", status=1)
    assert "a call with no answer" in cli.backedge("replay", "short.db", "app.py:graph", status=3).stdout


def test_the_recording_of_a_program_that_was_killed_is_incomplete(app, monkeypatch):
    with monkeypatch.context() as killing:
        killing.setenv("KILLED_ONCE_IN", str(default_store()))
        cli.backedge("record", "--out", "killed.db", "--", sys.executable, app, "1", status=128 + 9)
    cli.backedge("replay", "killed.db", "app.py:graph", status=3)
    cli.backedge("replay", "killed.db", "--", *python_command(app, "1"), status=3, fresh=True)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM checkpoints WHERE checkpoint_id = (SELECT checkpoint_id FROM checkpoints ORDER BY 1 LIMIT 1, 1)",
        "DELETE FROM checkpoints WHERE checkpoint_id = (SELECT min(checkpoint_id) FROM checkpoints)",
        "UPDATE checkpoints SET checkpoint = x'c1' WHERE checkpoint_id = (SELECT max(checkpoint_id) FROM checkpoints)",
        "UPDATE writes SET value = x'c1'",
        "DELETE FROM writes",
        "UPDATE backedge_notes SET body = x'c1' WHERE kind = 'Call'",
        "UPDATE backedge_notes SET body = x'c1' WHERE kind = 'Launch'",
        "DELETE FROM backedge_contents",
    ],
)
def test_a_damaged_recording_is_bad_input(server, statement):
    graph = chain(plan=asks("Plan " * 100), write=asks("Write"))
    record(graph)
    damaged(default_store(), statement)
    with pytest.raises(BackedgeError, match=r"damaged|no recording"):
        backedge.replay("t", graph)


def test_git_bisect_finds_the_change_and_is_not_misled(app):
    def git(*arguments):
        author = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(
            ["git", *author, *arguments], capture_output=True, text=True, env=environment, check=False
        )
        return done.stdout + done.stderr

    def bisected(file, since):
        git("bisect", "start", "main", since)
        said = git("bisect", "run", *python_command(warm.__file__, "backedge"), "replay", file, "app.py:graph")
        git("bisect", "reset")
        return said

    good, cut, source = recording(app, "good.db", "1"), cut_recording(app), app.read_text()
    broken = damaged(recording(app, "broken.db", "1"), "UPDATE writes SET value = x'c1'")
    changed = source.replace("* 10", "* 11")
    git("init", "--initial-branch=main")
    for subject, text in {"Start": source, "Fine": source, "Typo": "def (", "Mend": source, "Culprit": changed}.items():
        app.write_text(f"{text}# {subject}\n")
        git("add", "app.py")
        git("commit", "-m", subject)
    assert "Culprit" in bisected(good, "main~4").partition("is the first bad commit")[2]
    assert "only 'skip'ped commits left" in bisected(cut, "main~2")
    assert ("is damaged" in (said := bisected(broken, "main~2")), "first bad commit" in said) == (True, False)


class Table:
    def __init__(self, middle):
        self.rows = np.array([0] * 5_000 + [middle] + [0] * 5_000)

    def __repr__(self):
        return "Table(…)"


def test_a_value_that_cannot_be_stored_is_compared_by_its_contents():
    record(chain(load=lambda _: Table(1)))
    same(chain(load=lambda _: Table(1)))
    assert "digest of its contents differs" in divergence(chain(load=lambda _: Table(2))).message


def test_a_value_whose_contents_cannot_be_read_is_never_called_equal():
    record(chain(load=lambda _: threading.Lock()))
    gap = unchecked(chain(load=lambda _: threading.Lock()))
    assert (gap.what, "It holds a lock" in gap.why) == ("out", True)
    assert divergence(chain(load=lambda _: "another class")).kind == "write"


def test_a_record_that_looks_like_a_message_keeps_an_id_that_looks_generated():
    def writes(id_):
        return chain(
            write=lambda _: {
                "type": "user",
                "content": "Hi",
                "id": id_,
                "ticket": {"role": "user", "content": "", "id": uuid.uuid4().hex},
            }
        )

    record(writes("cus_" + "A" * 14))
    same(writes("cus_" + "A" * 14))
    assert "cus_BBB" in divergence(writes("cus_" + "B" * 14)).message


def test_a_new_id_does_not_stand_for_one_from_the_input(server):
    def pays(account):
        return chain(pay=lambda state: httpx.post(f"{server.url}/pay/{account(state)}").status_code)

    ids.track()  # As under `record`, the program itself makes the input's id.
    record(pays(lambda state: state["topic"]), {"topic": str(uuid.uuid4())})
    assert "from the input" in divergence(pays(lambda _: uuid.uuid4())).message


@pytest.mark.parametrize("padding", [0, 13, 2030, 70_000])
@pytest.mark.parametrize("spelled", [str, lambda id_: id_.hex[:6].upper(), lambda id_: json.dumps(f"é {id_.hex}")])
def test_a_new_id_stands_only_for_one_that_the_recorded_run_made(spelled, padding, monkeypatch):
    monkeypatch.setattr(ids, "MADE", IdSet())  # Earlier tests' ids may begin as the fixed one does.

    def opens(account):
        return chain(open=lambda _: [" " * padding, spelled(account()) + " " * 14])

    record(opens(uuid.uuid4))
    assert same(opens(uuid.uuid4)).masked == 1
    record(opens(lambda: uuid.UUID("3fa85f64-5717-4562-b3fc-2c963f66afa6")))
    assert divergence(opens(uuid.uuid4)).kind == "write"


def test_an_id_may_differ_in_bytes_too():
    record(chain(pack=lambda _: b"\xff to " + uuid.uuid4().hex.encode()))
    assert same(chain(pack=lambda _: b"\xff to " + uuid.uuid4().hex.encode())).masked == 1
    assert divergence(chain(pack=lambda _: b"\xfe to " + uuid.uuid4().hex.encode())).kind == "write"


def test_a_tasks_id_may_differ():
    graph = chain(note=lambda _: get_config()["metadata"]["langgraph_checkpoint_ns"])
    record(graph)
    assert same(graph).masked == 1


@pytest.mark.parametrize("streams", [False, True])
def test_an_answer_that_repeats_a_generated_id_gives_the_new_one(streams):
    def cite(_):
        documents = {(id_ := str(uuid.uuid4())): "found"}
        model, prompt = FakeListChatModel(responses=[id_]), f"Cite {id_}"
        return documents["".join(each.text for each in (model.stream(prompt) if streams else [model.invoke(prompt)]))]

    record(chain(cite=cite))
    result = same(chain(cite=cite))
    assert (result.reused, result.state["out"]) == (1, ["found"])


def test_what_a_node_sends_to_the_custom_stream_counts():
    def reports(*chunks):
        return chain(report=lambda _: [*map(get_stream_writer(), (*chunks, str(uuid.uuid4())))] and 1)

    record(reports({"done": 1}, "Bye"))
    same(reports({"done": 1}, "Bye"))
    assert "report streamed something else" in divergence(reports({"done": 2}, "Bye")).message
    assert "Bye" in divergence(reports({"done": 1})).message


def test_a_long_chunk_and_one_after_a_long_log_count_too():
    def reports(*chunks):
        return chain(report=lambda _: print("line\n" * 1_500) or ([*map(get_stream_writer(), chunks)] and 1))

    record(reports(*["token"] * 1_500, "x" * 5_000 + "a"))
    same(reports(*["token"] * 1_500, "x" * 5_000 + "a"))
    assert "streamed something else" in divergence(reports(*["token"] * 1_500, "x" * 5_000 + "b")).message


def test_a_custom_stream_past_its_limit_is_incomplete(monkeypatch):
    monkeypatch.setattr("backedge.probe.run.tasklog.MOST_CHUNKS", 2)
    record(graph := chain(report=lambda _: [*map(get_stream_writer(), "abc")] and 1))
    with pytest.raises(backedge.Incomplete, match="too long to be recorded whole"):
        backedge.replay("t", graph)


def remembering(store, *values):
    def remember(_):
        before = get_store().get(("users",), "ann")
        for value in values:
            get_store().put(("users",), "ann", {"likes": value})
        return before and before.value

    return chain(remember=remember).compile(store=store)


def test_the_stores_writes_count_and_the_store_is_left_as_it_is():
    store = InMemoryStore()
    record(remembering(store, "tea"))
    store.put(("users",), "ann", {"likes": "gained since"})
    same(remembering(store, "tea"))
    assert "value.likes\n  - tea\n  + rum" in divergence(remembering(store, "rum")).message
    assert "The store's put is in the recording, and was not made." in divergence(remembering(store)).message
    assert "The store's put is not in the recording." in divergence(remembering(store, "tea", "tea")).message
    assert divergence(remembering(store, "rum"), live=True).kind == "call"
    assert store.get(("users",), "ann").value == {"likes": "gained since"}


def test_once_another_item_is_written_the_store_is_really_read():
    def graph(likes):
        return chain(
            write=lambda _: get_store().put(("users",), "ann", {"likes": likes}),
            read=lambda _: get_store().get(("users",), "ann").value["likes"],
            elsewhere=lambda _: get_store().get(("teams",), "ann"),
        )

    record(graph("tea"))
    with pytest.raises(backedge.Diverged) as raised:
        backedge.replay("t", graph("rum"), live=True)
    (result,) = raised.value.results
    assert (result.state["out"], result.reused) == ([None, "rum", None], 1)


@tool
def log_in(password: str) -> bool:
    """Logs in."""
    return True


SENDS = {
    "json": lambda secret: httpx.post(os.environ["SERVER"], json={"password": secret}).status_code,
    "form": lambda secret: httpx.post(os.environ["SERVER"], data={"password": secret}).status_code,
    "query": lambda secret: httpx.get(os.environ["SERVER"], params={"password": secret}).status_code,
    "tool": lambda secret: log_in.invoke({"password": secret}),
    "store": lambda secret: get_store().put(("users",), "ann", {"password": secret}),
    "prompt": lambda secret: asks(f"Use password='{secret}'")(None),
    "state": lambda secret: {"password": secret},
}


@pytest.mark.parametrize("way", SENDS)
def test_a_mask_neither_hides_a_change_nor_causes_one(server, monkeypatch, way):
    def sends(secret):
        return chain(send=lambda _: SENDS[way](secret()))

    for old, new in (("hunter2-of-old", "hunter3-of-new"), ("a1b2", "c3d4")):
        record(sends(lambda old=old: old), thread_id=old[:2])
        backedge.replay(old[:2], sends(lambda old=old: old))
        with pytest.raises(backedge.Diverged, match="<masked: password> stands for another secret") as raised:
            backedge.replay(old[:2], sends(lambda new=new: new))
        assert (old in str(raised.value), new in str(raised.value)) == (False, False)

    for thread_id, secret in {"given": lambda: os.environ["SHOP_PASSWORD"], "made": lambda: uuid.uuid4().hex}.items():
        monkeypatch.setenv("SHOP_PASSWORD", "the-first-password")
        record(sends(secret), thread_id=thread_id)
        monkeypatch.setenv("SHOP_PASSWORD", "the-second-password")
        backedge.replay(thread_id, sends(secret))


def test_a_guess_at_a_short_secret_cannot_be_checked_without_the_salt(server, monkeypatch):
    def sends(secret):
        return chain(send=lambda _: SENDS["json"](secret))

    record(sends("hunter2-of-old"), thread_id="short")
    record(sends("long-enough-to-be-random-Q7"), thread_id="long")
    monkeypatch.setenv("BACKEDGE_SALT", "of another machine")
    for guess in ("hunter2-of-old", "hunter3-of-new"):
        assert backedge.replay("short", sends(guess))[0].result == "same"
    with pytest.raises(backedge.Diverged, match="stands for another secret"):
        backedge.replay("long", sends("long-enough-to-be-random-Z9"))


@pytest.mark.parametrize("name", SOUND)
def test_each_sample_of_each_example_is_the_same(name, monkeypatch):
    # The investigator keeps the seconds that it has measured in its state, where they count as any number does.
    monkeypatch.setattr("backedge.examples.investigator_budget._since", lambda _: 0.0)
    example = Example(name)
    for number, sample in enumerate(example.samples):
        with running(example.graph(), thread_id=f"sample-{number}") as rig:
            rig.start(sample.input)
            if rig.waiting:
                rig.run(rig.resuming(example.answers(rig.waiting[0].value)[0]))
        (result,) = backedge.replay(f"sample-{number}", example.graph())
        assert (result.result, result.live) == ("same", 0)
