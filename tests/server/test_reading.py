"""What a server's API gives, held against the same run in a database."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx
import pytest

from backedge.model import END, START, UNNAMED, Crossing, Edge, LogLine
from backedge.model.messages import as_message, is_conversation
from backedge.model.protocol import Ended, Run, RunMessage, Start
from backedge.model.values import to_json
from backedge.sources.server.inference import infer_routes
from support.cli import json_lines
from support.databases import steps_of
from support.graphs import GRAPHS
from support.running import running
from support.server import attached

COMPARED = [name for name in GRAPHS if name not in ("functional", "pydantic", "channels", "asks_within")]


def finish(rig, graph_input):
    ended = rig.start(graph_input)
    while ended.ending.status == "paused":
        ended = rig.run(rig.resuming("yes"))
    assert ended.ending.status == "finished"
    return [told(step) for step in rig.steps]


def told(step):
    def plain(value):
        return [as_message(each) for each in value] if is_conversation(value) else to_json(value)

    values = {name: plain(value) for name, value in step.values.items()}
    writes = [(change.channel, write.node) for change in step.changes for write in change.writes]
    return step.entry.namespace, step.entry.step, step.nodes, step.next, values, writes, {*step.edges}, {*step.exits}


@pytest.mark.parametrize("name", COMPARED)
def test_steps_equal_those_of_a_local_run(server_url, name):
    make, graph_input = GRAPHS[name]
    with attached(server_url, name) as remote, running(make()) as local, ThreadPoolExecutor() as pool:
        there = pool.submit(finish, remote, graph_input)
        expected = finish(local, graph_input)
        if name == "diamond":  # The server draws an edge from `join` to the deferred node, so its end is in doubt.
            expected[-2][-1].remove(Crossing("join", END))
        assert there.result() == expected
        remarks = [line.text for step in remote.steps for line in step.noted(LogLine)]
        assert remarks == (["The server does not tell whether this led to last."] if name == "diamond" else [])


def test_diff_compares_two_checkpoints_on_a_server(server_url):
    with attached(server_url, "loop") as rig:
        rig.start({"n": 2})
        ids = [rig.steps[1].id, rig.steps[2].id]
    (compared,) = json_lines("diff", rig.history.thread_id, *ids, "--db", server_url)
    assert {each["channel"]: (each["before"], each["after"]) for each in compared["changes"]} == {
        "log": ([], [2]),
        "n": (2, 3),
    }


def test_a_state_that_the_server_cannot_read_costs_that_checkpoint_alone(server_url):
    with attached(server_url, "pydantic") as rig:
        assert "greater than or equal to 0" in rig.start({"n": -1}).ending.failure.message
        assert [step.checkpoint.input for step in rig.steps] == [{"n": -1}]


def test_effects_are_marked_as_inferred(server_url):
    with attached(server_url, "channels") as rig:
        rig.start({"best": 1})
        changes = {change.channel: change for change in rig.history.step(rig.after("b")).changes}
    assert [changes[name].effect for name in ("log", "merged", "items")] == ["append", "merge", "overwrite"]
    assert all(change.inferred and change.reducer is None for change in changes.values())


def test_an_entrypoint_shows_its_result(server_url):
    with attached(server_url, "functional") as rig:
        assert rig.start({"n": 1}).ending.status == "finished"
        assert (rig.steps[-1].nodes, rig.values) == (("main",), {"n": 8})


def test_the_topology_has_subgraphs_and_no_invented_end(server_url):
    with attached(server_url, "nested") as nested, attached(server_url, "commands") as commands:
        inner = nested.loaded.graph.subgraphs["inner"]
        assert {edge.link for edge in inner.edges} == {(START, "one"), ("one", "two"), ("two", END)}
        assert [edge.link for edge in commands.loaded.graph.edges] == [(START, "decide")]
        assert "done" in commands.loaded.notices[0]


def test_a_route_that_either_of_two_nodes_may_have_taken_is_not_claimed():
    edges = [Edge("a", "c", conditional=True), Edge("b", "c", conditional=True), Edge("b", "d", conditional=True)]
    routes = infer_routes(["a", "b"], ["c", "d"], edges)
    assert routes.taken == {"a": (UNNAMED,), "b": ("d",)}
    assert routes.doubtful == {"a": ("c",), "b": ("c",)}


def test_a_long_thread_is_paged_and_then_not_read_again(server_url, proxy):
    with attached(server_url, "loop") as writer:
        writer.start({"n": -60})
        with attached(proxy.url, "loop", writer.history.thread_id) as rig:
            assert sum("/history" in line for line in proxy.requests) == 2
            proxy.requests.clear()
            assert [step.entry.step for step in rig.steps] == list(range(-1, 127))
            assert proxy.requests == []
            assert rig.history.refresh() == []
            assert proxy.requests == ["POST /threads/search"]

            writer.run(Start({"n": 2}))
            proxy.requests.clear()
            rig.history.refresh()
            assert rig.head.entry.step == 130
            assert sum("/history" in line for line in proxy.requests) == 2


@contextmanager
def intercepted(monkeypatch, answer):
    """Lets `answer` reply to a request in the server's place, or change it."""
    send = httpx.HTTPTransport.handle_request
    with monkeypatch.context() as patch:
        patch.setattr(httpx.HTTPTransport, "handle_request", lambda self, request: answer(request, partial(send, self)))
        yield


def test_a_server_that_pages_by_a_bare_id_takes_one_request_a_page(server_url, monkeypatch):
    pages = []

    def as_javascript_does(request, send):
        if not request.url.path.endswith("/history"):
            return send(request)
        pages.append(body := json.loads(request.read()))
        if isinstance(before := body.get("before"), dict):
            return httpx.Response(400, json={"success": False})
        config = {"before": {"configurable": {"checkpoint_id": before}}} if before else {}
        return send(httpx.Request("POST", request.url, json=body | config))

    monkeypatch.setattr("backedge.sources.server.mirror.LARGEST_PAGE", 4)
    monkeypatch.setattr("backedge.sources.server.api.LARGEST_PAGE", 4)
    with attached(server_url, "loop") as writer:
        writer.start({"n": -3})
        expected = [step.id for step in writer.steps]
    with intercepted(monkeypatch, as_javascript_does):
        assert [step.id for step in steps_of(server_url, writer.history.thread_id)] == expected
    assert len(pages) == len(expected) // 4 + 2  # One is refused, and teaches the form.


@pytest.mark.parametrize("fault", [500, 504, "slow"])
def test_schemas_that_fail_block_neither_reading_nor_running(server_url, monkeypatch, fault):
    asked = []

    def without_schemas(request, send):
        if not request.url.path.endswith("/schemas"):
            return send(request)
        asked.append(request.extensions["timeout"]["read"])
        if fault == "slow":
            raise httpx.ReadTimeout("slow")
        return httpx.Response(fault)

    with intercepted(monkeypatch, without_schemas):
        with attached(server_url, "loop") as rig:
            assert "no schemas" in rig.loaded.notices[0]
            assert rig.start({"n": 2}).ending.status == "finished"
        assert max(asked) <= 3
        asked.clear()
        assert steps_of(server_url, rig.history.thread_id)[-1].values["n"] == 3
        assert asked == []


def test_events_name_their_run_and_the_graph_its_siblings(server_url):
    with attached(server_url, "loop") as rig:
        assert {f"{server_url}/loop", f"{server_url}/asks"} <= {*rig.loaded.siblings}
        rig.driver.send(Run(rig.history.thread_id, Start({"n": 2}), run_id="seven"))
        rig.until(Ended)
    assert {event.run_id for event in rig.events if isinstance(event, RunMessage)} == {"seven"}


def test_an_edge_has_its_routers_label(server_url):
    with attached(server_url, "labelled") as rig:
        assert {edge.target: edge.label for edge in rig.loaded.graph.edges if edge.conditional} == {
            "b": "on",
            END: "off",
        }


def test_show_and_why_read_a_servers_thread(server_url):
    with attached(server_url, "diamond") as remote:
        finish(remote, GRAPHS["diamond"][1])
        where = [remote.history.thread_id, "--db", server_url]
    assert json_lines("show", *where)[0]["status"] == "finished"
    assert json_lines("why", "join", *where)[0]["name"] == "join"
