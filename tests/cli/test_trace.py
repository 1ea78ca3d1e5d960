"""`trace` at its edges, through the real command."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from support.cli import backedge, refusal
from support.processes import write_graph
from support.warm import backedge_command

CLASSES = """
    import dataclasses, threading
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
    from langgraph.types import interrupt

    @dataclasses.dataclass
    class Declared:
        n: int

    @dataclasses.dataclass
    class Allowed:
        n: int

    class Held(State):
        declared: Declared
        others: list

    def make(state):
        return {"declared": Declared(1), "others": [Allowed(2), threading.Lock()]}

    def use(state):
        interrupt("?")
        return {"log": [state["declared"].n, state["others"][0].n, state["others"][1].locked()]}

    saver = InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=[Allowed]))
    graph = StateGraph(Held).add_sequence([make, use]).add_edge(START, "make").compile(saver)
"""


@pytest.mark.cold_start
def test_strict_msgpack_reads_back_what_the_graph_allows_without_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_STRICT_MSGPACK", "true")
    done = backedge("trace", write_graph(tmp_path / "app.py", CLASSES), "--input", "{}", "--resume", "1", "--json")
    assert '"values": {"log": [1, 2, false]' in done.stdout
    assert done.stderr.splitlines()[1:] == []  # The first line names the interpreter.


def test_a_config_key_of_the_wrong_type_is_named():
    assert '"tags" in --config must be a JSON array' in refusal("trace", "example:rag", "--config", '{"tags": "a"}')


def test_ctrl_c_names_the_thread_to_go_on_with(tmp_path):
    source = "import threading\ndef hang(state):\n    threading.Event().wait()\ngraph = chain(first, hang)"
    command = backedge_command("trace", write_graph(tmp_path / "app.py", source), "--input", "{}", "--thread", "my run")
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].splitlines()[1:] == ["", "Stopped. Go on with --thread 'my run'."]
    assert process.returncode == 130


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_one_message():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(backedge_command("examples"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "backedge: Cannot write the output: No space left on device.\n")


@pytest.mark.cold_start
def test_runs_are_kept_in_one_home_whatever_the_project_says(tmp_path, monkeypatch):
    write_graph(tmp_path / "project" / "app.py", "graph = chain(first)")
    project = {"graphs": {"app": "./app.py:graph"}, "env": {"BACKEDGE_HOME": "elsewhere"}}
    (tmp_path / "project" / "langgraph.json").write_text(json.dumps(project))
    monkeypatch.setenv("BACKEDGE_HOME", "relative")
    backedge("trace", "project", "--input", "{}", "--db", "runs.db", cwd=tmp_path)
    assert {path.name for path in (tmp_path / "project").iterdir()} <= {"app.py", "langgraph.json", "__pycache__"}


def test_the_last_output_of_a_run_is_not_lost(tmp_path):
    source = """
        def one(state):
            os.write(1, b"one ")
        def two(state):
            os.write(1, b"two")
        graph = chain(one, two)
    """
    done = backedge("trace", write_graph(tmp_path / "app.py", source), "--input", "{}")
    assert done.stderr.splitlines()[1:] == ["one two"]
