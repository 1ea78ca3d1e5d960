"""Each assumption about LangGraph's private API. One that fails on a new release names what to mend."""

import asyncio

import langgraph.runtime
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langgraph._internal import _constants
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config, get_stream_writer
from langgraph.errors import EmptyInputError, GraphBubbleUp, GraphInterrupt, GraphRecursionError
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.pregel import _algo
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, Send, interrupt

from backedge.model import conventions
from backedge.probe.follow import dispatch
from backedge.probe.internals import calls, restored
from backedge.probe.internals import hosting as internals
from backedge.probe.internals.loops import Loop, TaskInfo, interrupt_call, streaming_request
from support import graphs
from support.databases import stock_saver

THREAD = {"thread_id": "t"}


class Follower:
    """Takes one graph's loops from the hooks, with nothing else of the probe in between."""

    def __init__(self, monkeypatch, saves):
        self.heard, self.saved, self.loops, self._saves = [], {}, [], saves
        dispatch.install()
        monkeypatch.setattr(dispatch.DISPATCHER, "opened", self.opened, raising=False)
        monkeypatch.setattr(dispatch.DISPATCHER, "interrupt_called", self.interrupt_called, raising=False)

    def opened(self, raw_loop, graph):
        self.loop = Loop(raw_loop, graph)
        self.loops.append((graph, self.loop.is_nested, self.loop.is_sync, self.loop.loaded_id))
        self.loop.follow(self)
        self._saves(self.loop)
        return self.loop

    def interrupt_called(self, *about):
        call = interrupt_call(*about)
        self.heard.append((call.slot, call.answered, call.value, call.caller.f_code.co_name))

    def copying(self, action):
        action()

    def save(self, saved):
        self.saved[saved.checkpoint["id"]] = (saved.parent_id, dict(saved.checkpoint["channel_values"]))
        self.heard.append(saved.metadata["source"])

    def save_writes(self, checkpoint_id, writes, task_id, task_path):
        assert checkpoint_id in self.saved
        self.heard.append(task_path)

    def before_step(self):
        self.heard.append(self.loop.upcoming)

    def before_end(self):
        self.heard.append("end")

    def closed(self, error):
        self.heard.append(error and type(error))


def invoke(graph, *arguments, is_sync):
    return graph.invoke(*arguments) if is_sync else asyncio.run(graph.ainvoke(*arguments))


@pytest.mark.parametrize("is_sync", [True, False])
@pytest.mark.parametrize("saves", [Loop.copy_saves, Loop.divert_saves])
def test_a_loop_tells_of_each_checkpoint_write_and_step_in_order(monkeypatch, saves, is_sync):
    follower, saver = Follower(monkeypatch, saves), InMemorySaver()
    graph = graphs.chain(a=graphs.says("a")).compile(checkpointer=saver)
    assert invoke(graph, {"n": 0}, {"configurable": THREAD}, is_sync=is_sync) == {"log": ["a"], "n": 0}
    assert follower.loops == [(graph, False, is_sync, None)]
    start, a = [("__start__",), "~__pregel_pull, __start__", "loop"], [("a",), "~__pregel_pull, a", "loop"]
    assert follower.heard == ["input", *start, *a, "end", None]
    own = {
        each.checkpoint["id"]: (
            each.parent_config and each.parent_config["configurable"]["checkpoint_id"],
            each.checkpoint["channel_values"],
        )
        for each in saver.list(None)
    }
    assert own == (follower.saved if saves is Loop.copy_saves else {})


def test_a_loop_knows_what_it_loaded_and_each_interrupt_shows_its_slot(monkeypatch):
    def ask(state):
        return {"log": [interrupt("one"), interrupt("two")]}

    follower = Follower(monkeypatch, lambda loop: None)
    graph = graphs.chain(ask=ask).compile(checkpointer=InMemorySaver())
    graph.invoke({}, {"configurable": THREAD})
    head = graph.get_state({"configurable": THREAD}).config["configurable"]["checkpoint_id"]
    follower.heard.clear()
    graph.invoke(Command(resume="yes"), {"configurable": THREAD})
    assert follower.loops[-1][3] == head
    assert follower.heard == [("ask",), (0, True, "one", "ask"), (1, False, "two", "ask"), GraphInterrupt]


def test_a_loop_that_refuses_its_input_is_closed(monkeypatch):
    follower = Follower(monkeypatch, Loop.copy_saves)
    with pytest.raises(EmptyInputError):
        graphs.loop().compile().invoke(None)
    assert follower.heard == [EmptyInputError]


def test_a_tapped_stream_writer_is_called_in_place_and_still_streams(monkeypatch):
    heard = []
    Follower(monkeypatch, lambda loop: loop.tap_stream_writer(lambda _: heard.append(get_config()["metadata"])))
    graph = graphs.chain(say=lambda state: get_stream_writer()("hello")).compile()
    assert list(graph.stream({}, stream_mode="custom")) == ["hello"]
    assert [metadata["langgraph_node"] for metadata in heard] == ["say"]


def test_callbacks_tell_a_task_from_a_send_a_function_and_a_router(monkeypatch):
    class Handler(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, *, name, tags, metadata, **_):
            if info := TaskInfo.of(metadata):
                is_router = info.node in ids and follower.loop.is_router(info.node, name, tags)
                started.append((name, info.is_sent, info.is_function, info.indexes[:1], is_router))
                ids[info.node] = info.id

    @task
    def helper():
        pass

    def fan(state):
        return [Send("work", {})]

    started, ids, follower = [], {}, Follower(monkeypatch, lambda loop: None)
    builder = StateGraph(graphs.Log).add_node("fan", lambda state: None).add_edge(START, "fan")
    builder.add_node("work", lambda state: helper().result()).add_conditional_edges("fan", fan)
    events = list(builder.compile().stream({}, {"callbacks": [Handler()]}, stream_mode="tasks"))
    assert {event["name"]: event["id"] for event in events} == ids
    assert started == [
        ("fan", False, False, (), False),
        ("fan", False, False, (), True),
        ("work", True, False, (0,), False),
        ("helper", True, True, (0,), False),
    ]


def test_a_loop_knows_as_it_closes_that_it_was_cut_short(monkeypatch):
    follower, seen = Follower(monkeypatch, lambda loop: None), []
    follower.closed = lambda error: seen.append((error, follower.loop.is_out_of_steps, follower.loop.is_draining))
    with pytest.raises(GraphRecursionError):
        graphs.loop().compile().invoke({"n": 0}, {"recursion_limit": 1})
    assert seen == [(None, True, False)]
    if hasattr(langgraph.runtime, "RunControl"):
        control = langgraph.runtime.RunControl()
        graph = graphs.chain(a=lambda state: control.request_drain(), b=graphs.says("b")).compile()
        with pytest.raises(GraphBubbleUp):
            graph.invoke({}, control=control)
        assert seen[1:] == [(None, False, True)]


def test_a_streaming_request_makes_models_stream():
    class StreamsOnly(GenericFakeChatModel):
        def _stream(self, *args, **kwargs):
            streamed.append(True)
            return super()._stream(*args, **kwargs)

    streamed, model = [], StreamsOnly(messages=iter(["hi"]))
    graph = graphs.chain(ask=lambda s: {"log": [model.invoke("?").text]}).compile()
    assert graph.invoke({"n": 0}, {"callbacks": [streaming_request()]})["log"] == ["hi"]
    assert streamed


def test_a_cached_task_is_told_of(monkeypatch):
    follower, cached = Follower(monkeypatch, lambda loop: None), []
    follower.took_from_cache = lambda task_id, node: cached.append(node)
    builder = StateGraph(graphs.Log).add_node("a", graphs.says("a"), cache_policy=CachePolicy())
    graph = builder.add_edge(START, "a").compile(cache=InMemoryCache())
    for is_sync in (True, True, False):
        invoke(graph, {"n": 0}, is_sync=is_sync)
    assert cached == ["a", "a"]


def test_a_tasks_own_reads_writes_and_context_are_seen(monkeypatch):
    def node(state):
        given, before = get_config()["configurable"], calls.writes_so_far()
        given["__pregel_send"]([("n", 1)])
        given["__pregel_read"](["n"])
        langgraph.runtime.get_runtime()
        seen.append(calls.writes_so_far() - before)

    for module, name in ((_algo, "local_read"), (langgraph.runtime, "get_config")):
        monkeypatch.setattr(module, name, getattr(module, name))  # So that the taps are taken off again.
    seen = []
    calls.tap_reads(lambda: seen.append("read"))
    calls.tap_context(seen.append)
    graphs.chain(node=node).compile().invoke({"n": 0}, context="context")
    assert seen == ["read", "context", 1]


def test_a_model_tells_its_parameters():
    model = GenericFakeChatModel(messages=iter([]))
    assert calls.invocation_parameters(model)["_type"] == model._llm_type


def test_a_tools_result_becomes_the_content_of_its_message():
    reply = tool("count", description="Counts.")(lambda: {"n": 1}).invoke({"type": "tool_call", "id": "1", "args": {}})
    assert calls.content_for({"n": 1}, "1") == reply.content


def test_a_memory_store_keeps_its_items_by_namespace_and_key():
    (store := InMemoryStore()).put(("a", "b"), "key", {"n": 1})
    assert internals.items_of(store)["a", "b"]["key"] == store.get(("a", "b"), "key")


def test_the_reserved_channels_are_spelled_as_langgraph_spells_them():
    assert (conventions.RETURN, conventions.PREVIOUS) == (_constants.RETURN, _constants.PREVIOUS)
    assert conventions.ROOT in StateGraph(int).channels


def test_a_channel_is_restored_empty_or_from_a_value():
    channel = graphs.loop().compile().channels["log"]
    assert [restored(channel, values, "log").get() for values in ({}, {"log": [1]})] == [[], [1]]


def test_an_editor_writes_and_then_routes():
    graph = graphs.loop().compile(checkpointer=InMemorySaver())
    graph.invoke({"n": 2}, {"configurable": THREAD})
    edited = internals.with_editor(graph, ["check"], {"n": 0}, []).update_state({"configurable": THREAD}, None, "check")
    assert (graph.get_state(edited).values["n"], graph.get_state(edited).next) == (0, ("work",))


def test_a_server_runtime_is_one_for_a_run():
    assert internals.server_runtime(InMemoryStore(), "context").execution_runtime.context == "context"


def test_a_postgres_saver_can_be_told_to_write_in_transactions(postgres_url, monkeypatch):
    with stock_saver(postgres_url) as saver:
        internals.write_in_transactions(saver)
        monkeypatch.setattr(saver.conn, "pipeline", None)
        saver.delete_thread("t")
        assert saver.get_tuple({"configurable": THREAD}) is None
