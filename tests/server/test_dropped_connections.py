"""A proxy between the driver and the server cuts their connections."""

import re
from dataclasses import replace

from langgraph_sdk.client import SyncRunsClient

from backedge.model.protocol import Edit, Start, TaskStarted
from backedge.service.branching import plan_fork
from support.server import attached

CREATE_RUN = re.compile(r"POST /threads/[^/]+/runs")


def creations(proxy):
    return len([line for line in proxy.requests if CREATE_RUN.fullmatch(line)])


def test_a_cut_stream_is_joined_again_where_it_stopped(proxy, tmp_path):
    with attached(proxy.url, "gated") as rig:
        rig.send(Start({"folder": str(tmp_path)}))
        rig.until(TaskStarted, lambda event: event.path == ("wait",))
        proxy.down = True
        proxy.cut()
        assert proxy.turned_away.wait(60)
        (tmp_path / "open").touch()
        proxy.down = False
        rig.until(TaskStarted, lambda event: event.path == ("last",))
        (tmp_path / "again").touch()
        assert rig.rest().ending.status == "finished"
        assert [each.path[0] for each in rig.events if isinstance(each, TaskStarted)] == ["first", "wait", "last"]
        assert (creations(proxy), len(rig.runs)) == (1, 1)


def test_an_event_that_comes_twice_counts_once(server_url, monkeypatch):
    join = SyncRunsClient.join_stream
    monkeypatch.setattr(SyncRunsClient, "join_stream", lambda *args, **options: list(join(*args, **options)) * 2)
    with attached(server_url, "asks") as rig:
        rig.start({"n": 0})
        started = [each.task_id for each in rig.events if isinstance(each, TaskStarted)]
        assert len(started) == len(set(started)) == 2


def test_a_run_whose_creation_was_not_confirmed_is_found_and_followed(proxy):
    with attached(proxy.url, "asks") as rig:
        proxy.lose_answer_to = CREATE_RUN
        assert rig.start({"n": 0}).ending.status == "paused"
        assert proxy.lose_answer_to is None
        proxy.lose_answer_to = CREATE_RUN
        assert rig.run(rig.resuming("yes")).ending.status == "finished"
        assert rig.values["log"] == ["draft", "yes", "send"]
        assert (proxy.lose_answer_to, creations(proxy), len(rig.runs)) == (None, 2, 2)


def test_a_request_that_may_have_arrived_is_never_sent_again(proxy):
    with attached(proxy.url, "loop") as rig:
        proxy.lose_request = CREATE_RUN
        assert "was not sent again" in rig.start({"n": 0}).message
        assert (creations(proxy), rig.head) == (1, None)


def test_an_edit_whose_answer_was_lost_is_stored_once(proxy):
    with attached(proxy.url, "fails") as rig:
        rig.start({"n": 0})
        proxy.lose_answer_to = re.compile(r"POST /threads/[^/]+/state")
        fork = replace(plan_fork(rig.history, rig.after("fine")).fork, edits=(Edit("n", 2),))
        assert rig.run(fork).ending.status == "finished"
        assert proxy.lose_answer_to is None
        assert [entry.kind for entry in rig.source.index(rig.history.thread_id)].count("update") == 1
