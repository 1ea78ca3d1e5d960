"""Runs Backedge as users install it. `scripts/test-installs` makes the environments, and then runs this file.

It imports nothing of the project's, so that only the installed wheel is tested.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ENVIRONMENTS = HERE.parents[1] / ".venv-installs"
INSTALLS = ["backedge-lowest", "backedge-newest"]
PROJECTS = ["langgraph-0.6", "langgraph-1.0", "langgraph-newest"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    shutil.copy(HERE / "app.py", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BACKEDGE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)


def run(*command, status=0):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def backedge(*arguments, install="backedge-newest", **options):
    return run(ENVIRONMENTS / install / "bin/backedge", *arguments, **options)


def lines(*arguments, **options):
    return [json.loads(line) for line in backedge(*arguments, "--json", **options).stdout.splitlines()]


def python(name):
    return ENVIRONMENTS / name / "bin/python"


@pytest.mark.parametrize("install", INSTALLS)
def test_every_command_has_help(install):
    commands = re.findall(r"^  (\w+)  ", backedge("--help", install=install).stdout, re.M)
    assert "trace" in commands
    for command in commands:
        assert f"backedge {command}" in backedge(command, "--help", install=install).stdout


@pytest.mark.parametrize("install", INSTALLS)
def test_the_bundled_agent_pauses_and_answers(install):
    paused = lines("trace", "example:rag", install=install)[-1]
    assert paused["status"] == "paused"
    thread = paused["thread_id"]
    finished = lines("trace", "example:rag", "--thread", thread, "--resume", '"approve"', install=install)[-1]
    assert finished["status"] == "finished"
    assert "retrieve" in backedge("history", thread, install=install).stdout
    backedge("export", thread, "thread.db", install=install)
    assert [each["thread_id"] for each in lines("threads", "--db", "thread.db", install=install)] == [thread]


@pytest.mark.parametrize("install", INSTALLS)
def test_the_bundled_coordinator_has_a_run_tree(install):
    thread = lines("trace", "example:research", "--input", '{"messages": ["logins and links"]}', install=install)[-1]
    assert backedge("calls", thread["thread_id"], install=install).stdout.count("├ researcher · ") == 2


@pytest.mark.parametrize("install", INSTALLS)
@pytest.mark.timeout(60)
def test_the_screen_draws_the_bundled_agent(install):
    ours, theirs = os.openpty()
    command = [
        ENVIRONMENTS / install / "bin/backedge",
        "run",
        "example:rag",
        "--input",
        '{"question": "What is a tide?"}',
    ]
    size = {"COLUMNS": "120", "LINES": "40", "TERM": "xterm-256color"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | size) as screen:
        os.close(theirs)
        drawn = b""
        try:
            while b"retrieve" not in drawn:
                drawn += os.read(ours, 2**16)
        except OSError:
            pytest.fail(drawn.decode(errors="replace")[-3000:])
        finally:
            screen.kill()
            os.close(ours)


@pytest.mark.parametrize(
    ("install", "host"), [*zip(INSTALLS, INSTALLS, strict=True), *((INSTALLS[1], each) for each in PROJECTS)]
)
def test_a_graph_keeps_what_it_stores(install, host):
    trace = ("trace", "app.py:counter", "--input", "{}", "--python", python(host))
    assert [lines(*trace, install=install)[-1]["values"]["visits"] for _ in range(2)] == [1, 2]


@pytest.mark.parametrize("name", PROJECTS)
def test_trace_runs_resumes_and_forks_in_the_projects_python(name):
    Path(".venv").symlink_to(ENVIRONMENTS / name)
    assert f"{Path.cwd()}/.venv/bin/python" in backedge("graph", "app.py:graph").stderr
    trace = ("trace", "app.py:graph", "--python", python(name), "--thread", "t")
    paused = lines(*trace, "--input", "{}")
    assert paused[-1]["status"] == "paused"
    assert [line["code"] for line in paused if line["type"] == "finding"] == ["dropped-key"]
    values = lines(*trace, "--resume", '"yes"')[-1]["values"]
    assert (values["parts"], values["answer"], values["prefix"]) == (["a", "b"], "yes", str(ENVIRONMENTS / name))

    (worked,) = [line for line in paused if line["type"] == "step" and "work" in line["nodes"]]
    forked = lines(*trace, "--from", worked["checkpoint_id"], "--set", '{"parts": ["c"]}', "--resume", '"no"')
    assert (forked[-1]["values"]["parts"], forked[-1]["values"]["answer"]) == (["a", "b", "c"], "no")
    assert "no" in backedge("blame", "t", "answer").stdout


@pytest.mark.parametrize("name", PROJECTS)
def test_record_watches_the_program_and_changes_nothing(name):
    bare = run(python(name), "app.py")
    assert bare.stdout.endswith("['a', 'b'] yes alone\n")
    recorded = backedge("record", "--strict", "--", python(name), "app.py", status=1)
    assert recorded.stdout == bare.stdout
    assert "dropped-key" in recorded.stderr
    (thread,) = lines("threads")
    assert (thread["program_thread_id"], thread["status"]) == ("1", "finished")
    steps = [line for line in lines("history", thread["thread_id"]) if line["type"] == "step"]
    assert {"plan", "work", "review"} <= {node for step in steps for node in step["nodes"]}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_recording_is_replayed_as_a_command_and_as_a_target(name, monkeypatch):
    shutil.copy(HERE / "caller.py", ".")
    backedge("record", "--out", "run.db", "--", python(name), "caller.py")
    calls, install = Path("calls").read_text(), "backedge-lowest" if name == "langgraph-1.0" else "backedge-newest"
    target = ("replay", "run.db", "caller.py:graph", "--python", python(name))
    assert [(each["result"], each["reused"]) for each in lines(*target, install=install)] == [("same", 4)] * 2
    assert (
        backedge("replay", "run.db", "--", python(name), "caller.py").stdout == "2 threads: 2 same · 8 calls reused\n"
    )
    monkeypatch.setenv("STOP", "END")
    assert "parameters.stop" in backedge(*target, install=install, status=1).stdout
    assert Path("calls").read_text() == calls


def test_only_another_programs_database_needs_a_saver_package():
    make = "import langgraph.checkpoint.sqlite as s, sqlite3; s.SqliteSaver(sqlite3.connect('theirs.db')).setup()"
    run(python("project"), "-c", make)
    trace = ("trace", "app.py:counter", "--input", "{}", "--python", python("langgraph-0.6"), "--db")
    assert "langgraph-checkpoint-sqlite" in backedge(*trace, "theirs.db", status=2).stderr
    assert lines(*trace, "new.db")[-1]["status"] == "finished"


def test_every_module_of_the_probe_imports_on_the_oldest_python_and_langgraph():
    (package,) = (ENVIRONMENTS / "backedge-newest").glob("lib/*/site-packages/backedge")
    Path("backedge").symlink_to(package)
    files = [path.relative_to(package.parent) for path in (package / "probe").rglob("*.py") if "boot" not in path.parts]
    modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files]
    assert "backedge.probe.host.host" in modules
    run(python("langgraph-0.6"), "-B", "-c", f"import {', '.join(modules)}")
