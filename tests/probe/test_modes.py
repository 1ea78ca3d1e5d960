"""A hosted graph runs as `invoke` or `ainvoke` would run it, and its failures say where and why."""

import asyncio
import gc
import signal
import sqlite3
import threading
import weakref
from contextlib import closing
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, wrap_tool_call
from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint
from langgraph.graph import END, START, StateGraph
from langgraph.pregel._executor import BackgroundExecutor

import backedge
from backedge.model import Call, LogLine, TaskRun
from backedge.model.protocol import Token
from backedge.probe.checks import blocking
from backedge.probe.host import journal
from backedge.probe.host.modes import needs_async
from support.graphs import Log, chain, says
from support.processes import in_a_process, write_graph
from support.running import running

ASKED = {"messages": [("user", "How many?")]}


class CallsStock(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        calls = [] if messages[-1].type == "tool" else [{"name": "stock", "args": {}, "id": "call"}]
        reply = AIMessage(messages[-1].text, tool_calls=calls, response_metadata={"finish_reason": "length"})
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def stock() -> str:
    """Counts."""
    return "three"


@tool("stock")
async def async_stock() -> str:
    """Counts."""
    return "three"


class StubbedStock(BaseTool):
    name: str = "stock"
    description: str = "Counts."

    def _run(self):
        raise NotImplementedError("Use the async form.")

    async def _arun(self):
        return "three"


@wrap_tool_call
def sync_audit(request, handler):
    return handler(request)


class AsyncAudit(AgentMiddleware):
    async def awrap_model_call(self, request, handler):
        return await handler(request)


async def waits(state):
    return {"log": ["waits"]}


async def routes(state):
    return END


ASYNC_ONLY = {
    "node": lambda: chain(a=waits).compile(),
    "router": lambda: chain(a=says("a")).add_conditional_edges("a", routes).compile(),
    "subgraph": lambda: chain(inner=chain(a=waits).compile(checkpointer=False)).compile(),
    "runnable": lambda: chain(a=RunnableLambda(lambda state: state) | RunnableLambda(waits)).compile(),
    "entrypoint": lambda: entrypoint()(waits),
    "tool": lambda: create_agent(CallsStock(), [async_stock]),
    "tool class": lambda: create_agent(CallsStock(), [StubbedStock()]),
    "middleware": lambda: create_agent(CallsStock(), [stock], middleware=[AsyncAudit()]),
}


@pytest.mark.parametrize("part", ASYNC_ONLY)
def test_a_graph_with_an_async_only_part_runs_with_no_flag(part):
    assert needs_async(ASYNC_ONLY[part]())
    assert backedge.trace(ASYNC_ONLY[part](), ASKED).status == "finished"


def test_an_async_tool_that_shows_only_as_the_graph_runs_stops_it_and_repeats_nothing():
    class Swaps(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            effects.append("sync")
            return handler(request.override(tool=async_stock))

        async def awrap_tool_call(self, request, handler):
            effects.append("async")
            return await handler(request.override(tool=async_stock))

    effects, agent = [], create_agent(CallsStock(), [stock], middleware=[Swaps()])
    assert "--mode async cures this" in backedge.trace(agent, ASKED).error
    assert effects == ["sync"]
    assert backedge.trace(agent, ASKED, mode="async").values["messages"][-1].fields["content"] == "three"


def test_a_sync_graph_has_the_callers_thread():
    with closing(sqlite3.connect(":memory:")) as db:
        graph = chain(
            query=lambda state: {"n": db.execute("SELECT 4").fetchone()[0]},
            own_loop=lambda state: asyncio.run(waits(state)),
            where=lambda state: {"log": [threading.get_ident()]},
        )
        assert backedge.trace(graph, {}).values == {"n": 4, "log": ["waits", threading.get_ident()]}


def test_in_a_process_a_sync_node_has_the_main_thread_and_input_says_why_it_fails(tmp_path):
    source = """
        import signal
        def alarm(state):
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
        def ask(state):
            input("Name? ")
        graph = chain(alarm, ask)
    """
    with in_a_process(write_graph(tmp_path / "app.py", source)) as rig:
        failure = rig.start({}).ending.failure
        assert (failure.node, "backedge exec" in failure.message) == ("ask", True)


@pytest.mark.parametrize(
    ("graph", "mode", "cure"),
    [
        (lambda: create_agent(CallsStock(), [stock], middleware=[sync_audit]), "async", "sync"),
        (lambda: chain(a=lambda state: signal.signal(signal.SIGALRM, signal.SIG_DFL)), "async", "sync"),
        (ASYNC_ONLY["node"], "sync", "async"),
        (ASYNC_ONLY["tool"], "sync", "async"),
    ],
)
def test_a_failure_that_the_other_mode_cures_says_so(graph, mode, cure):
    assert f"--mode {cure} cures this" in backedge.trace(graph(), ASKED, mode=mode).error


def test_sync_middleware_runs_and_its_calls_are_noted():
    traced = backedge.trace(create_agent(CallsStock(), [stock], middleware=[sync_audit]), ASKED)
    calls = [(call.kind, call.stop_reason, call.tool_call_id) for step in traced.steps for call in step.noted(Call)]
    assert calls == [("model", "length", None), ("tool", None, "call"), ("model", "length", None)]


def test_what_is_bound_to_the_event_loop_survives_a_second_trace_even_from_a_coroutine():
    loops = []

    async def connect(state):
        loops.append(asyncio.get_running_loop())

    async def test():
        backedge.trace(chain(connect=connect), {})

    backedge.trace(chain(connect=connect), {})
    asyncio.run(test())
    assert loops[0] is loops[1]
    assert not loops[0].is_closed()


def outlast_a_tick(ticker):
    """The second call shows that all the jobs of the first have run."""
    calls = threading.Semaphore(0)
    ticker.add(calls.release)
    try:
        assert calls.acquire(timeout=60)
        assert calls.acquire(timeout=60)
    finally:
        ticker.discard(calls.release)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_a_trace_lets_go_of_the_states_objects(is_async):
    """Its node lasts until the probe's own threads have looked at the run, as any does on a slow machine."""

    class Client:
        pass

    def fails(state):
        outlast_a_tick(blocking._TICKER if is_async else journal._FLUSHER)
        raise ValueError("no")

    async def afails(state):
        fails(state)

    client = Client()
    alive = weakref.ref(client)
    assert backedge.trace(chain(fails=afails if is_async else fails), {"n": client}).status == "failed"
    del client
    gc.collect()
    assert alive() is None


def test_a_model_is_not_asked_to_stream():
    model = GenericFakeChatModel(messages=iter(["one two"]))
    with running(chain(ask=lambda state: {"log": [model.invoke("?").text]})) as rig:
        rig.start({})
        assert not any(isinstance(event, Token) for event in rig.events)


async def hangs(state):
    await asyncio.Event().wait()


def timed_node():
    return StateGraph(Log).add_node(hangs, timeout=0.05).add_edge(START, "hangs").compile()


def timed_step():
    graph = StateGraph(Log).add_node(hangs).add_node(waits).add_edge(START, "hangs").add_edge(START, "waits").compile()
    return graph.copy({"step_timeout": 0.5})


@pytest.mark.parametrize(
    ("graph", "node"),
    [(timed_node, "hangs"), (timed_step, "hangs"), (lambda: chain(inner=timed_node()), "inner/hangs")],
)
def test_a_time_out_names_its_node_and_where_it_waited(graph, node):
    with running(graph()) as rig:
        failure = rig.start({}).ending.failure
        assert failure.node == node
        assert "await asyncio.Event().wait()" in failure.traceback


@pytest.mark.filterwarnings("ignore:Using `step_timeout`")
@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("path", ["stuck", "inner/stuck"])
def test_a_step_that_times_out_says_where_its_sync_node_stood(monkeypatch, mode, path):
    released, leave = threading.Event(), BackgroundExecutor.__exit__

    def stuck(state):
        released.wait()

    # A sync run waits for its node even after the time-out, so the node is let go just then.
    monkeypatch.setattr(BackgroundExecutor, "__exit__", lambda *args: released.set() or leave(*args))
    builder = StateGraph(Log).add_node(stuck).add_node("quick", says("quick"))
    graph = builder.add_edge(START, "stuck").add_edge(START, "quick").compile().copy({"step_timeout": 0.5})
    with running(graph if path == "stuck" else chain(inner=graph), mode=mode) as rig:
        failure = rig.start({}).ending.failure
        released.set()
    assert (failure.node, failure.message.endswith(f"(while {path} ran)")) == (path, True)
    assert "in stuck\n    released.wait()" in failure.traceback


def test_a_nodes_own_time_out_is_not_blamed_on_its_sibling():
    async def gives_up(state):
        raise TimeoutError("no reply")

    inner = StateGraph(Log).add_node(gives_up).add_node(hangs).add_edge(START, "gives_up").add_edge(START, "hangs")
    with running(chain(inner=inner.compile())) as rig:
        rig.start({})
        (run,) = [note for note in rig.source.notes("t", rig.head.entry.id) if isinstance(note, TaskRun)]
    assert (run.node, run.failure.message) == ("inner", "TimeoutError: no reply")


def test_an_installed_graph_keeps_its_traceback_and_its_info_logs(tmp_path, monkeypatch):
    source = """
        import logging
        def second(state):
            logging.getLogger(__name__).info("about to fail")
            raise ValueError("no")
        graph = chain(first, second)
    """
    folder = write_graph(tmp_path / "site-packages" / "shop" / "__init__.py", source).parents[1]
    monkeypatch.setenv("PYTHONPATH", str(folder))
    with in_a_process("shop:graph") as rig:
        assert 'raise ValueError("no")' in rig.start({}).ending.failure.traceback
        notes = rig.source.notes("t", rig.head.entry.id)
        assert [(note.stream, note.text) for note in notes if isinstance(note, LogLine)] == [("info", "about to fail")]


@pytest.mark.parametrize("foreign", [False, True])
def test_config_and_context_reach_the_graph_and_no_file(tmp_path, home, foreign):
    def use(state, config, runtime):
        return {"n": len(config["configurable"]["tenant"] + config["metadata"]["who"] + runtime.context["account"])}

    db = tmp_path / "theirs.db"
    if foreign:
        with SqliteSaver.from_conn_string(str(db)) as saver:
            saver.setup()
    config = {"configurable": {"tenant": "marked-1"}, "metadata": {"who": "a caller"}}
    with running(
        chain(use=use), db=str(db) if foreign else None, config=config, context={"account": "marked-3"}
    ) as rig:
        rig.start({})
        assert rig.values["n"] == 24
    assert not [path for path in Path(tmp_path).rglob("*") if path.is_file() and b"marked-" in path.read_bytes()]
