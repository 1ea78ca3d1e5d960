"""What the probe records of how a program streams a run, held against what the program was really given."""

import re
import sys

import pytest

from backedge.model import Call
from backedge.model.notes import Streaming
from backedge.model.observations import StreamedMessage
from support.watching import watching, write_program

PROGRAM = """
    import asyncio, itertools, threading
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph

    def say(word, config, *tags):
        model = GenericFakeChatModel(messages=itertools.repeat(word)).with_config(tags=list(tags))
        return model.invoke("hi", config)

    def plain(state, config): return {"messages": [say("plain", config)]}
    def hidden(state, config): say("hidden", config, "nostream")
    def rebuilt(state, config): return {"messages": [AIMessage(say("rebuilt", config).content)]}
    def inner(state, config): say("inner", config)
    def lost(state):
        thread = threading.Thread(target=say, args=("lost", None))
        thread.start(); thread.join()

    child = StateGraph(MessagesState).add_node(inner).add_edge(START, "inner").compile()
    builder = StateGraph(MessagesState).add_sequence([plain, hidden, rebuilt, ("child", child), lost])
    graph, given = builder.add_edge(START, "plain").compile(), {"messages": [("user", "hi")]}

    async def events(**filters):
        async for event in graph.astream_events(given, version="v2", **filters):
            if event["event"] == "on_chat_model_stream":
                print("got", event["data"]["chunk"].content)

    async def astream():
        async for _, mode, data in graph.astream(given, stream_mode=["messages", "updates"], subgraphs=True):
            if mode == "messages":
                print("got", data[0].content)

    def stream():
        for message, _ in graph.stream(given, stream_mode="messages"):
            print("got", message.content)

"""


@pytest.mark.parametrize(
    ("call", "streaming", "deliveries", "whole"),
    [
        ("graph.invoke(given)", Streaming("invoke", ("values",)), [None] * 5, []),
        ("asyncio.run(graph.ainvoke(given))", Streaming("ainvoke", ("values",)), [None] * 5, []),
        ("list(graph.stream(given))", Streaming("stream", ("updates",)), [None] * 5, []),
        (
            "stream()",
            Streaming("stream", ("messages",)),
            ["streamed", "nostream", "streamed", "subgraph", "detached"],
            ["rebuilt"],
        ),
        (
            "asyncio.run(astream())",
            Streaming("astream", ("messages", "updates"), subgraphs=True),
            ["streamed", "nostream", "streamed", "streamed", "detached"],
            ["rebuilt"],
        ),
        (
            "asyncio.run(events(exclude_tags=['nostream']))",
            Streaming("astream_events", ("updates",)),
            ["streamed", "filtered", "streamed", "streamed", "detached"],
            [],
        ),
    ],
)
def test_a_run_records_which_replies_reached_its_caller(tmp_path, call, streaming, deliveries, whole):
    with watching(sys.executable, write_program(tmp_path / "app.py", f"{PROGRAM}    {call}\n")) as watched:
        [run] = watched.finish().runs
        steps = watched.steps(run)
        calls = {note.reply[0].text: note.delivery for step in steps for note in step.noted(Call)}
        returned = [note.text for step in steps for note in step.noted(StreamedMessage)]
        assert [launch.streaming for launch in watched.source.launches(run.thread_id).values()] == [streaming]
        assert calls == dict(zip(["plain", "hidden", "rebuilt", "inner", "lost"], deliveries, strict=True))
        assert returned == whole
        reached = [text for text, delivery in calls.items() if delivery == "streamed"]
        assert sorted(re.findall(r"got (\w+)", watched.output)) == sorted(reached + returned)
