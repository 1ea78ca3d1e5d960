"""Stepping into every checkpoint of every sample leaves the history of a plain run, subgraphs and store included."""

import asyncio
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from backedge.history.thread import History
from backedge.model.protocol import Start
from backedge.probe.host.longterm import store_for
from backedge.probe.serde import plain
from backedge.store.format import open_store
from backedge.store.saver import StoreSaver
from support.gallery import REPEATABLE, Example, without_random_ids
from support.oracle import with_saver
from support.running import running


def outline(saver, config):
    stored = sorted(saver.list(config), key=lambda each: each.checkpoint["id"])
    return without_random_ids(
        [
            [
                each.config["configurable"]["checkpoint_ns"],
                each.metadata["step"],
                each.metadata["source"],
                each.checkpoint["channel_values"],  # The routes and `Send`s are among them.
            ]
            for each in stored
        ]
    )


def contents(store):
    return {(item.namespace, item.key): item.value for item in store.search(())}


@pytest.mark.parametrize("name", REPEATABLE)
def test_every_sample(name):
    example, saver = Example(name), InMemorySaver()
    graph = with_saver(example.graph(), saver)
    with running(target=example.target, settings=example.settings) as rig:
        for sample in example.samples:
            config = {"configurable": {"thread_id": sample.title}}
            asyncio.run(graph.ainvoke(sample.input, config))
            while waiting := graph.get_state(config).interrupts:
                asyncio.run(graph.ainvoke(Command(resume=example.answers(plain(waiting[0].value))[0]), config))

            rig.history = History(rig.source, sample.title)
            ended = rig.step_through(Start(sample.input))
            while rig.waiting:
                ended = rig.step_through(rig.resuming(example.answers(rig.waiting[0].value)[0]))

            assert ended.ending.status == "finished"
            with closing(StoreSaver(open_store(Path(rig.program.db)))) as stored:
                assert outline(stored, config) == outline(saver, config), sample.title
    assert contents(store_for(example.target)) == contents(graph.store)
