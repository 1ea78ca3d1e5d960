"""The store as a checkpointer, held against LangGraph's conformance suite and its own savers."""

import gc
import multiprocessing
import operator
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction
from typing import Annotated, Any, TypedDict

import pytest
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import END, StateGraph
from langgraph.types import Command, Send, interrupt

from backedge.probe.serde import SERIALIZER, TolerantSerializer, Unstorable, plain
from backedge.store.format import create_store, open_store
from backedge.store.saver import StoreSaver
from support.databases import config, history_of, steps_of, stock_saver

LONG = "a long item " * 60


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    held: Any


def extended(items, writes):
    return [*(items or []), *(item for write in writes for item in write)]


class Deltas(TypedDict):
    log: Annotated[list, DeltaChannel(extended, snapshot_frequency=7)]


def counting(saver, state=State, until=20):
    builder = StateGraph(state).add_node("add", lambda s: {"log": [f"{len(s['log'])} {LONG}"]}).set_entry_point("add")
    builder.add_conditional_edges("add", lambda s: "add" if len(s["log"]) < until else END)
    return builder.compile(checkpointer=saver)


def holding(saver, value):
    nodes = [("make", lambda s: {"held": value}), ("ask", lambda s: {"log": [interrupt("go on?")]})]
    return StateGraph(State).add_sequence(nodes).set_entry_point("make").compile(checkpointer=saver)


def history(graph, thread_id="t"):
    return [(each.values, each.next, each.metadata["step"]) for each in graph.get_state_history(config(thread_id))]


@pytest.mark.parametrize("shares", [True, False])
async def test_langgraphs_conformance_suite(tmp_path, shares):
    paths = (tmp_path / f"{number}.db" for number in range(100))

    @checkpointer_test(name="StoreSaver")
    async def saver():
        create_store(path := next(paths), shares=shares)
        with closing(StoreSaver(open_store(path))) as made:
            yield made

    report = await validate(saver)
    assert [failure for result in report.results.values() for failure in result.failures] == []
    assert report.passed_all_base()


@pytest.mark.parametrize("state", [State, Deltas])
def test_a_history_with_a_fork_is_that_of_the_stock_saver(file, tmp_path, state):
    def run(saver):
        graph = counting(saver, state)
        graph.invoke({"log": []}, config(), durability="sync")
        middle = list(graph.get_state_history(config()))[9].config
        graph.invoke(None, graph.update_state(middle, {"log": ["edited"]}), durability="sync")
        return history(graph)

    with stock_saver(tmp_path / "stock.db") as stock:
        assert run(StoreSaver(file)) == run(stock)


def test_delta_histories_are_those_of_langgraphs_own_walk(file):
    saver = StoreSaver(file)
    counting(saver, Deltas).invoke({"log": []}, config())
    for saved in saver.list(config()):
        asked = {"config": saved.config, "channels": ["log", "missing"]}
        assert saver.get_delta_channel_history(**asked) == BaseCheckpointSaver.get_delta_channel_history(saver, **asked)


def test_a_file_that_does_not_share_is_read_by_the_stock_saver(tmp_path):
    create_store(tmp_path / "plain.db", shares=False)
    with closing(StoreSaver(open_store(tmp_path / "plain.db"))) as saver:
        counting(saver).invoke({"log": []}, config())
        expected = history(counting(saver))
    with stock_saver(tmp_path / "plain.db") as stock:
        assert history(counting(stock)) == expected


def test_an_item_that_was_changed_in_place_is_stored_as_it_now_is(file):
    saver, items = StoreSaver(file), [{"text": LONG, "n": number} for number in range(40)]
    digests, places = [], []
    for number in (3, 3, -1):
        items[3]["n"] = number
        checkpoint = empty_checkpoint() | {"channel_values": {"log": items}}
        digests.append(saver.pack(items).digest)
        places.append(saver.put(config(), checkpoint, {}, {}))
    assert [saver.get(place)["channel_values"]["log"][3]["n"] for place in places] == [3, 3, -1]
    assert digests[0] == digests[1] != digests[2]
    assert (saver.thread_of(checkpoint["id"]), saver.thread_of("other")) == ("t", None)


def test_a_send_with_a_long_input_is_still_named_by_the_index(file):
    builder = StateGraph(State).add_node("work", lambda s: {"log": ["done"]})
    builder.set_conditional_entry_point(lambda s: [Send("work", {"log": [LONG] * 5})])
    builder.compile(checkpointer=StoreSaver(file)).invoke({"log": []}, config())
    first, _, last = steps_of(file.path)
    assert first.entry.tasks[0].routes == last.nodes == ("work",)
    assert last.tasks[0].sent == {"log": [LONG] * 5}


def test_the_programs_random_numbers_are_not_used_up(file):
    before = random.getstate()
    StoreSaver(file).get_next_version(None, None)
    assert random.getstate() == before


def test_threads_share_a_saver(file):
    graph = counting(StoreSaver(file))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda name: graph.invoke({"log": [name]}, config(name)), "abcd"))
    assert [graph.get_state(config(name)).values for name in "abcd"] == results


def test_forked_children_write_on_after_the_parent_has_closed(file):
    saver, forking = StoreSaver(file), multiprocessing.get_context("fork")
    started, closed = forking.Barrier(3), forking.Event()

    def child(name):
        counting(saver).invoke({"log": []}, config(name + "1"))
        started.wait(60)
        closed.wait(60)
        counting(saver).invoke({"log": []}, config(name + "2"))

    counting(saver).invoke({"log": []}, config())
    children = [forking.Process(target=child, args=(name,)) for name in "ab"]
    for process in children:
        process.start()
    expected = history(counting(saver))
    started.wait(60)
    saver.close()
    closed.set()
    assert [process.join() or process.exitcode for process in children] == [0, 0]
    with closing(StoreSaver(open_store(file.path))) as reopened:
        assert all(history(counting(reopened), name) == expected for name in ("a1", "a2", "b1", "b2"))


def test_a_pickled_value_resumes_whole_and_its_neighbours_are_shown(file):
    def saver():
        return StoreSaver(file, TolerantSerializer(JsonPlusSerializer(pickle_fallback=True)), shown=SERIALIZER)

    holding(saver(), [LONG, Fraction(1, 3)]).invoke({"log": []}, config())
    assert holding(saver(), None).invoke(Command(resume="yes"), config())["held"] == [LONG, Fraction(1, 3)]
    text, fraction = steps_of(file.path)[-1].values["held"]
    assert (text, fraction.fields["repr"]) == (LONG, "Fraction(1, 3)")


def test_an_encrypting_serializer_is_unwrapped_so_that_the_run_can_be_shown(file):
    own = EncryptedSerializer(cipher=None, serde=JsonPlusSerializer())
    holding(StoreSaver(file, TolerantSerializer(own)), LONG).invoke({"log": []}, config())
    with history_of(file.path) as read:
        assert read.step(read.timeline.head).values["held"] == LONG


class Client:
    def __init__(self):
        self.lock = threading.Lock()


def test_what_cannot_be_stored_is_kept_only_until_its_serializer_lets_go(file):
    serde, client = TolerantSerializer(), Client()
    alive, saver = weakref.ref(client), StoreSaver(file, serde)
    saved = saver.put(config(), empty_checkpoint() | {"channel_values": {"held": [client]}}, {}, {})
    assert plain(client).name == "Unstorable"
    del client
    gc.collect()
    assert saver.get(saved)["channel_values"]["held"][0] is alive()
    serde.release()
    assert alive() is None
    others = [Client() for _ in range(50)]  # One of these is likely to get the first one's id.
    serde.dumps_typed(others)
    assert isinstance(saver.get(saved)["channel_values"]["held"][0], Unstorable)


def test_a_group_of_steps_takes_a_few_statements_and_an_unchanged_channel_none(file):
    saver, statements = StoreSaver(file), []
    values = {"unchanged": [LONG[:200] + str(number) for number in range(8)]}
    saver.put(config(), empty_checkpoint() | {"channel_values": values}, {}, {})
    steps = [empty_checkpoint() | {"channel_values": values | {"count": count}} for count in range(150)]
    with file.transaction() as connection:
        connection.set_trace_callback(statements.append)
        saver.store(checkpoints=[saver.pack_checkpoint(("t", "", step["id"]), None, step, {}) for step in steps])
    assert [statement.split()[0] for statement in statements] == ["SELECT", "INSERT", "INSERT", "COMMIT"]
    assert len(list(saver.list(config()))) == 151
