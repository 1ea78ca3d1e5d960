"""What LangGraph itself says about a run, to hold Backedge against."""

import asyncio
import dataclasses
from contextlib import closing
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from backedge.model import Object
from backedge.store.format import open_store
from backedge.store.saver import StoreSaver


def with_saver(graph, saver):
    return (graph.compile() if isinstance(graph, StateGraph) else graph).copy({"checkpointer": saver})


def plain_history(graph, graph_input, answer, **options):
    """The snapshots of an undebugged run, oldest first. `answer` takes an interrupt's value."""
    graph, config = with_saver(graph, InMemorySaver()), {"configurable": {"thread_id": "t"}}
    asyncio.run(graph.ainvoke(graph_input, config, **options))
    while waiting := graph.get_state(config).interrupts:
        asyncio.run(graph.ainvoke(Command(resume={each.id: answer(each.value) for each in waiting}), config, **options))
    return list(graph.get_state_history(config))[::-1]


def stored_history(graph, db, thread_id="t"):
    """The snapshots that LangGraph reads from Backedge's store, oldest first."""
    with closing(StoreSaver(open_store(Path(db)))) as saver:
        config = {"configurable": {"thread_id": thread_id}}
        return list(with_saver(graph, saver).get_state_history(config))[::-1]


def outline(snapshots):
    return [(each.metadata["step"], each.metadata["source"], each.next, inert(each.values)) for each in snapshots]


def inert(value):
    """A live value as Backedge should show it, worked out with neither LangGraph's serializer nor our codec."""
    if isinstance(value, BaseModel):
        fields = value.model_dump()
    elif dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    elif isinstance(value, dict):
        return {key: inert(item) for key, item in value.items()}
    else:
        return [inert(item) for item in value] if isinstance(value, list | tuple) else value
    return Object(type(value).__module__, type(value).__name__, inert(fields))
