"""Subgraphs that only running can show: those called from a comprehension, a tool or a table of agents."""

import asyncio

from langchain_core.tools import tool

import backedge
from backedge.model import Call
from backedge.model.notes import Instance
from backedge.model.protocol import Breakpoint, SetBreakpoints
from support.graphs import chain, says
from support.running import running


def sloppy(state):
    state["log"].append("sneaked in")
    return {"lgo": 1}


AGENTS = {
    "sloppy": chain(work=sloppy).compile(name="sloppy"),
    "careful": chain(work=says("done")).compile(name="careful"),
}


async def gathers(state):
    await asyncio.gather(*[AGENTS["sloppy"].ainvoke({"log": [text]}) for text in "xy"])


@tool
def delegate(agent: str) -> str:
    """Runs an agent."""
    return AGENTS[agent].invoke({"log": ["task"]})["log"][-1]


def test_one_in_a_comprehension_has_its_source_reducers_and_findings():
    traced = backedge.trace(chain(gathers=gathers), {})
    assert sorted((each.code, each.location[0]) for each in traced.findings) == [
        ("dropped-key", __file__),
        ("mutated-state", __file__),
    ]
    steps = [step for step in traced.steps if step.nodes == ("work",)]
    assert [step.graph.channels["log"].reducer for step in steps] == ["operator.add"] * 2


def test_each_run_of_one_names_its_graph_its_task_and_its_tool_call():
    graph = chain(tools=lambda state: {"log": [delegate.invoke({"agent": name}) for name in AGENTS]})
    with running(graph) as rig:
        rig.start({})
        instances = [note for step in rig.steps for note in step.own_noted(Instance)]
        calls = rig.steps[-1].noted(Call)
        assert [(each.name, each.caller_id, each.call_id) for each in instances] == [
            (name, call.task_id, call.id) for name, call in zip(AGENTS, calls, strict=True)
        ]
        assert rig.history.launch.graph.subgraphs["tools"].name == "sloppy"
        assert [each.graph and each.graph.name for each in instances] == [None, "careful"]

        launches = len(rig.source.launches("t"))
        rig.start({})
        assert len(rig.source.launches("t")) == launches


def test_a_breakpoint_after_its_last_node_holds_it():
    with running(chain(tools=lambda state: {"log": [delegate.invoke({"agent": "careful"})]})) as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("after", ("tools", "work")),)))
        assert rig.start({}).holds[0].namespace == ("tools",)
        assert rig.proceed().ending.status == "finished"
