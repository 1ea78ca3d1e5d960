"""What the host notes beside the checkpoints."""

import logging
import sys
import threading

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from backedge.model import Call, LogLine, TaskRun
from backedge.model.protocol import ListStore, Refused, Reply, Token
from backedge.probe import standins
from backedge.probe.run.tasklog import FIRST_LINES, LAST_LINES
from support import graphs
from support.running import running


def test_parallel_nodes_keep_their_own_prints_logs_and_events():
    together = threading.Barrier(2, timeout=60)

    def noisy(name):
        def run(state):
            print(name, end="")
            together.wait()
            print(" printed")
            print(name, file=sys.stderr)
            logging.getLogger("mine").warning("%s logged", name)
            get_stream_writer()({"from": name})

        return run

    builder = StateGraph(graphs.Log).add_node("a", noisy("a")).add_node("b", noisy("b"))
    with running(builder.add_edge(START, "a").add_edge(START, "b")) as rig:
        rig.start({"n": 0})
        for name in "ab":
            assert [(line.stream, line.text) for line in rig.steps[-1].noted(LogLine) if line.node == name] == [
                ("stdout", f"{name} printed"),
                ("stderr", name),
                ("warning", f"{name} logged"),
                ("custom", f'{{"from": "{name}"}}'),
            ]
        assert sorted(run.node for run in rig.steps[-1].noted(TaskRun)) == ["a", "b"]


def test_a_custom_event_in_a_subgraph_belongs_to_its_node():
    inner = graphs.chain(graphs.Count, say=lambda s: get_stream_writer()("hello")).compile()
    with running(graphs.chain(inner=inner)) as rig:
        rig.start({"n": 0})
        assert [(line.node, line.text) for line in rig.history.step(rig.after("say")).noted(LogLine)] == [
            ("say", "hello")
        ]


def test_a_flood_keeps_its_start_and_its_end():
    with running(graphs.chain(flood=lambda s: print(*range(5000), sep="\n"))) as rig:
        rig.start({"n": 0})
        lines = rig.steps[-1].noted(LogLine)
        kept = [int(line.text) for line in lines if line.stream == "stdout"]
        assert kept == [*range(FIRST_LINES), *range(5000 - LAST_LINES, 5000)]
        assert "3,800 lines left out." in [line.text for line in lines]


def test_model_and_tool_calls_are_noted_and_tokens_stream():
    @tool
    def add(a: int, b: int) -> int:
        """Add."""
        return a + b

    model = GenericFakeChatModel(messages=iter([AIMessage("one two")]))
    with running(
        graphs.chain(think=lambda s: {"log": [model.invoke("hi").text, add.invoke({"a": 1, "b": 2})]}), stream=True
    ) as rig:
        rig.start({"n": 0})
        calls = [(c.kind, c.prompt[0].text, c.reply[0].text) for c in rig.steps[-1].noted(Call)]
        assert calls == [("model", "hi", "one two"), ("tool", '{"a": 1, "b": 2}', "3")]
        assert [event.text for event in rig.events if isinstance(event, Token)] == ["one", " ", "two"]


def test_the_tasks_of_an_entrypoint_are_noted():
    with running(graphs.functional()) as rig:
        rig.start({"n": 0})
        assert [(c.kind, c.name, c.reply[0].text) for c in rig.steps[-1].noted(Call)] == [
            ("task", "double", "2"),
            ("task", "double", "4"),
        ]
        assert rig.steps[-1].nodes == ("main",)


def test_the_supplied_store_outlives_the_host():
    def remember(state, runtime):
        runtime.store.put(("users", "u1"), "likes", {"tea": True})

    with running(graphs.chain(remember=remember)) as rig:
        rig.start({"n": 0})
    with running(graphs.loop()) as rig:
        rig.driver.send(ListStore(1))
        assert [(i.namespace, i.key, i.value) for i in rig.until(Reply).items] == [
            (("users", "u1"), "likes", {"tea": True})
        ]


def test_a_value_that_cannot_be_stored_survives_in_its_process_and_is_never_faked():
    lock = threading.Lock()
    graph = graphs.chain(make=lambda s: {"n": lock}, use=lambda s: {"log": [interrupt("?"), s["n"] is lock]})
    with running(graph) as rig:
        rig.start({"n": 0})
        assert (rig.values["n"].name, rig.values["n"].fields["type"]) == ("Unstorable", "lock")
        rig.run(rig.resuming("go"))
        assert rig.values["log"] == ["go", True]

        rig.start({"n": 0})
        standins._originals.clear()
        refused = rig.run(rig.resuming("go"))
        assert isinstance(refused, Refused)
        assert "n held a lock" in refused.message
