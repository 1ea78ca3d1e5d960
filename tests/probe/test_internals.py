"""Each assumption about LangGraph's private API. One that fails on a new release names what to mend."""

from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from backedge.probe.internals import hosting as internals
from backedge.probe.internals import restored
from backedge.probe.internals.loops import streaming_request
from support import graphs

THREAD = {"thread_id": "t"}


def test_a_streaming_request_makes_models_stream():
    class StreamsOnly(GenericFakeChatModel):
        def _stream(self, *args, **kwargs):
            streamed.append(True)
            return super()._stream(*args, **kwargs)

    streamed, model = [], StreamsOnly(messages=iter(["hi"]))
    graph = graphs.chain(ask=lambda s: {"log": [model.invoke("?").text]}).compile()
    assert graph.invoke({"n": 0}, {"callbacks": [streaming_request()]})["log"] == ["hi"]
    assert streamed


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
