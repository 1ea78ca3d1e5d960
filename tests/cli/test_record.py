"""`backedge record`, on scripts and on a project's own test suite, server and agents."""

import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from backedge.findings.scan import Scan
from backedge.model import Call
from backedge.model.notes import Instance
from backedge.model.protocol import Breakpoint
from support.cli import backedge, json_lines, refusal
from support.processes import write_graph
from support.projects import project_python  # noqa: F401
from support.running import RUN_ON
from support.warm import python_command
from support.watching import watching, write_program

SLOPPY = """
    def sloppy(state):
        return {"lgo": 1}

    graph = chain(first, sloppy).compile(name="shop")
"""


def test_the_command_keeps_its_streams_and_status_and_its_threads_are_written_out(tmp_path):
    source = (
        SLOPPY + '    print(graph.invoke({"log": [input()]}))\n    print("warned", file=sys.stderr)\n    sys.exit(3)'
    )
    command = ["--", *python_command(write_graph(tmp_path / "app.py", source))]
    done = backedge("record", "--strict", "--out", tmp_path / "run.db", *command, status=3, stdin="typed\n", fresh=True)
    assert done.stdout == "{'log': ['typed', 'first']}\n"
    assert done.stderr.startswith("warned\nbackedge: recorded 1 run on 1 thread: 1 finished.")
    (thread,) = json_lines("threads", "--db", tmp_path / "run.db")
    assert f"{thread['thread_id']}  shop  finished" in done.stderr
    assert "dropped-key" in done.stderr
    assert "already exists" in refusal("record", "--out", tmp_path / "run.db", *command)


@pytest.mark.installs
@pytest.mark.parametrize(("options", "status"), [(["--strict"], 1), (["--strict", "--ignore", "dropped-key"], 0)])
def test_strict_checks_a_projects_unchanged_test_suite(tmp_path, project_python, options, status):  # noqa: F811
    source = SLOPPY + '    def test_shop(capsys):\n        assert graph.invoke({})["log"] == ["first"]\n'
    write_graph(tmp_path / "test_shop.py", source)
    done = backedge(
        "record", *options, "--", project_python, "-m", "pytest", "-q", status=status, cwd=tmp_path, fresh=True
    )
    assert "1 passed" in done.stdout
    assert f"{status} finding" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-I", "-c", "import langgraph.graph"], "No process checked in"),
        (["-c", "import langgraph.graph"], "1 process imported LangGraph, but no graph run"),
    ],
)
def test_a_command_that_records_nothing_says_why(arguments, words):
    assert words in backedge("record", sys.executable, *arguments).stderr


def test_a_signal_to_backedge_goes_to_the_command():
    source = "import signal; print('ready', flush=True); signal.pause()"
    command = [sys.executable, "-m", "backedge", "record", "--", sys.executable, "-c", source]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.installs
def test_a_server_answers_other_requests_while_one_is_held(tmp_path, monkeypatch, project_python):  # noqa: F811
    source = """
        from contextlib import asynccontextmanager
        from fastapi import FastAPI

        @asynccontextmanager
        async def lifespan(api):
            api.state.graph = chain(first).compile()
            yield

        api = FastAPI(lifespan=lifespan)

        @api.get("/{word}")
        async def ask(word: str):
            return await api.state.graph.ainvoke({"log": [word]})
    """
    write_graph(tmp_path / "app.py", source)
    monkeypatch.chdir(tmp_path)
    slow = (Breakpoint("before", ("first",), "log == ['slow']"),)
    with watching(project_python, "-m", "uvicorn", "app:api", "--port", "0", breakpoints=slow) as watched:
        url = watched.until(lambda: re.search(r"(http://127\.0\.0\.1:\d+)\D", watched.output))[1]
        with ThreadPoolExecutor() as pool, httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
            held = pool.submit(client.get, "/slow")
            (run,) = watched.until(lambda: watched.held)
            assert (client.get("/quick").json(), held.done()) == ({"log": ["quick", "first"]}, False)
            watched.debugger.proceed(run.id, RUN_ON)
            assert held.result().json() == {"log": ["slow", "first"]}


@pytest.mark.installs
def test_a_deep_agents_parallel_subagents_are_told_apart(tmp_path, project_python):  # noqa: F811
    source = """
        from deepagents import create_deep_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        NAMES = ["researcher", "critic"]

        class Scripted(BaseChatModel):
            @property
            def _llm_type(self):
                return "scripted"

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, stop=None, run_manager=None, **_):
                calls = [{"name": "task", "id": n, "args": {"subagent_type": n, "description": n}} for n in NAMES]
                reply = AIMessage("", tool_calls=calls) if messages[-1].text == "go" else AIMessage("done")
                return ChatResult(generations=[ChatGeneration(message=reply)])

        subagents = [{"name": name, "description": name, "system_prompt": name} for name in NAMES]
        agent = create_deep_agent(Scripted(), subagents=subagents)
        print(len(agent.invoke({"messages": [("user", "go")]})["messages"]))
    """
    with watching(project_python, write_program(tmp_path / "app.py", source), hold=True, breakpoints=()) as watched:
        (run,) = watched.finish(stepping=True).runs
        steps = watched.steps(run)
        assert watched.output.split()[-1] == str(len(steps[-1].values["messages"])) == "5"
        calls = {call.id: call.tool_call_id for step in steps for call in step.noted(Call)}
        instances = {note.name: calls[note.call_id] for step in steps for note in step.own_noted(Instance)}
        assert instances == {"researcher": "researcher", "critic": "critic"}
        assert not [each.code for _, found in Scan(watched.history(run)).read() for each in found]
