"""What loading finds in a module, what it calls, and what it must never call."""

import asyncio
import json
import sys
from contextlib import ExitStack, closing, contextmanager

import pytest

from backedge.errors import BackedgeError
from backedge.model.protocol import Program
from backedge.probe.host.hosted import host
from backedge.project.targets import locate, normalise
from backedge.sources.address import prepare
from support.cli import backedge, json_lines, refusal
from support.processes import write_graph

SENDS_MAIL = """
    def send(state):
        open("sent", "w").close()
"""
PROGRAMS = {
    "invokes": "def main():\n    StateGraph(State).add_node(send).add_edge(START, 'send').compile().invoke({})",
    "returns-the-graph": (
        "def main():\n    graph = StateGraph(State).add_node(send).add_edge(START, 'send').compile()\n"
        "    graph.invoke({})\n    return graph"
    ),
    "hands-it-on": (
        "def serve(graph):\n    graph.invoke({})\n"
        "def main():\n    return serve(StateGraph(State).add_node(send).add_edge(START, 'send').compile())"
    ),
    "async": "async def main():\n    await chain(send).compile().ainvoke({})",
}


@pytest.fixture(autouse=True)
def own_modules(tmp_path, monkeypatch):
    """Each test imports its own `app`, in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("app", None)


@contextmanager
def loading(target, **fields):
    program = Program(normalise(str(target)), prepare(None), **fields)
    with closing(asyncio.new_event_loop()) as loop, ExitStack() as resources:
        yield host(program, locate(program.target), resources, loop.run_until_complete)


def log_of(target, **configurable):
    with loading(target, config={"configurable": configurable}) as hosted:
        return hosted.graph.invoke({})["log"]


def refused(target):
    with pytest.raises(BackedgeError) as raised:
        log_of(target)
    return str(raised.value)


def siblings_of(target):
    with loading(target) as hosted:
        return hosted.report.siblings


def test_a_main_that_lends_its_graph_is_never_called(tmp_path):
    path = write_graph(tmp_path / "app.py", SENDS_MAIL)
    lends = PROGRAMS["returns-the-graph"].replace("graph.invoke({})", "serve(graph)")
    path.write_text(f"{path.read_text()}def serve(graph):\n    graph.invoke({{}})\n{lends}")
    assert "backedge exec -- python app.py" in refused("app.py:main")
    assert not (tmp_path / "sent").exists()


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(("function", "target"), [("main", "app.py:main"), ("chat", "app.py")])
def test_a_program_is_never_called(tmp_path, program, function, target):
    path = write_graph(tmp_path / "app.py", SENDS_MAIL)
    path.write_text(path.read_text() + PROGRAMS[program].replace("main", function))
    assert "backedge exec -- python app.py" in refused(target)
    assert not (tmp_path / "sent").exists()


def test_a_factory_is_found_beside_a_program(tmp_path):
    source = """
        def make():
            builder = StateGraph(State)
            builder.add_node(first).add_edge(START, "first")
            graph = builder.compile()
            return graph

        def main():
            StateGraph(State)
            raise SystemExit("main ran")
    """
    assert log_of(write_graph(tmp_path / "app.py", source)) == ["first"]


def test_a_graph_that_is_made_at_start_up_gets_the_exec_command(tmp_path):
    write_graph(tmp_path / "app.py", "graph = None")
    assert "backedge exec -- python -m app" in refused("app:graph")
    assert "backedge exec" in refusal("trace", cwd=tmp_path)


SERVICE = """
    class Service:
        def __init__(self):
            self.graph = chain(first).compile()

        @property
        def broken(self):
            return self.typo

        def make(self):
            return chain(first)

    service = Service()
"""


@pytest.mark.parametrize("name", ["", ":service.graph", ":service.make"])
def test_a_graph_that_an_object_holds(tmp_path, name):
    assert log_of(f"{write_graph(tmp_path / 'app.py', SERVICE)}{name}") == ["first"]


def test_a_wrong_attribute_is_told_from_a_failing_one(tmp_path):
    path = write_graph(tmp_path / "app.py", SERVICE)
    assert f"{path}:service.graph" in refused(f"{path}:service.grpah")
    assert "return self.typo" in backedge("graph", f"{path}:service.broken", status=2).stderr


def factory_with(tmp_path, parameter):
    source = f"""
        from langchain_core.runnables import RunnableConfig

        class Settings: ...

        def make({parameter}):
            (given,) = locals().values()
            def report(state):
                return {{"log": [given["configurable"]["word"] if "configurable" in (given or ()) else given]}}
            return chain(report)
    """
    return f"{write_graph(tmp_path / 'app.py', source)}:make"


@pytest.mark.parametrize("parameter", ["config", "cfg: dict, /", "*, anything: RunnableConfig", "config=None"])
def test_the_config_reaches_a_parameter_that_is_for_it(tmp_path, parameter):
    assert log_of(factory_with(tmp_path, parameter), word="hello") == ["hello"]


@pytest.mark.parametrize(
    ("parameter", "default"),
    [("model='small'", "small"), ("config: Settings = None", None), ("config={'retries': 2}", {"retries": 2})],
)
def test_other_parameters_keep_their_defaults(tmp_path, parameter, default):
    assert log_of(factory_with(tmp_path, parameter), word="hello") == [default]


@pytest.mark.parametrize("parameter", ["checkpointer", "config: Settings", "db_config: dict"])
def test_a_parameter_that_is_not_for_the_config_is_named(tmp_path, parameter):
    assert f"needs the argument {parameter.partition(':')[0]!r}" in refused(factory_with(tmp_path, parameter))


def test_a_module_may_run_an_event_loop_as_it_is_imported(tmp_path):
    source = """
        import asyncio

        async def connect():
            return chain(first)

        graph = asyncio.run(connect())
    """
    assert "first" in backedge("graph", write_graph(tmp_path / "app.py", source)).stdout


def test_an_async_context_manager_keeps_its_task_and_its_variables(tmp_path):
    source = """
        import anyio, contextlib, contextvars

        tenant = contextvars.ContextVar("tenant", default="nobody")

        async def report(state):
            return {"log": [tenant.get()]}

        @contextlib.asynccontextmanager
        async def make():
            token = tenant.set("acme")
            async with anyio.create_task_group():
                yield chain(report)
            tenant.reset(token)
            open("closed", "w").close()
    """
    write_graph(tmp_path / "app.py", source)
    assert json_lines("trace", "app.py:make", "--input", "{}")[-1]["values"] == {"log": ["acme"]}
    assert (tmp_path / "closed").exists()


def test_the_graphs_beside_the_loaded_one_are_reported(tmp_path):
    path = write_graph(tmp_path / "app.py", "one, two = chain(first), chain(first).compile()\nalias = two")
    assert set(siblings_of(f"{path}:alias")) == {f"{path}:one", f"{path}:alias"}
    project = tmp_path / "langgraph.json"
    project.write_text(json.dumps({"graphs": {"a": "./app.py:one", "b": "./missing.py:graph"}}))
    assert siblings_of(f"{project}:a") == (f"{project}:a", f"{project}:b")
    project.write_text(json.dumps({"graphs": {"a": "./app.py:one"}}))
    assert siblings_of(project) == ()
