"""The server's driver, against a real server."""

from dataclasses import replace

import pytest

from backedge.model import ThreadQuery
from backedge.model.protocol import (
    Breakpoint,
    Edit,
    Ended,
    Held,
    ListStore,
    Loaded,
    LoadFailed,
    PreviewEdit,
    Proceed,
    Refused,
    Reload,
    Reply,
    Resume,
    SetBreakpoints,
    Start,
    Stop,
    Stride,
    TaskEnded,
    TaskStarted,
    Token,
)
from backedge.project.targets import display_name, showcase_of
from backedge.service.branching import plan_fork
from support.running import STEP
from support.server import attached


def fork_after(rig, node, *edits):
    return replace(plan_fork(rig.history, rig.after(node)).fork, edits=edits)


def until_waiting(rig, folder):
    rig.send(Start({"folder": str(folder)}))
    rig.until(TaskStarted, lambda event: event.path == ("wait",))


def test_one_of_several_assistants_is_chosen_by_reloading(server_url):
    with attached(server_url) as rig:
        assert isinstance(rig.loaded, LoadFailed)
        assert rig.start({"n": 0}) == Refused("Choose an assistant first.")
        choice = next(each for each in rig.loaded.choices if display_name(each) == "loop")
        assert showcase_of(choice) is None
        rig.driver.send(Reload(replace(rig.program, target=choice)))
        assert rig.until(Loaded).graph.topology.back_edges == {("check", "work")}


def test_tasks_and_tokens_stream(server_url):
    with attached(server_url, "talks") as rig:
        rig.program = replace(rig.program, stream=True)
        rig.start({"messages": []})
    started, *tokens, ended = (each for each in rig.events if isinstance(each, TaskStarted | Token | TaskEnded))
    assert (started.path, ended) == (("reply",), TaskEnded(started.task_id))
    assert "".join(token.text for token in tokens if token.task_id == started.task_id) == "one two three"


def test_config_and_context_reach_the_graph(server_url):
    with attached(server_url, "configured", config={"configurable": {"colour": "red"}}) as rig:
        rig.start({"n": 0})
        assert rig.values["log"][0] == "red"
    with attached(server_url, "configured", config={"configurable": {}}, context={"user": "ann"}) as rig:
        rig.start({"n": 0})
        assert rig.values["log"][1] == {"user": "ann"}


def test_stepping_holds_at_each_root_checkpoint(server_url):
    with attached(server_url, "nested") as rig:
        event, upcoming = rig.start({"n": 0}, STEP), []
        while isinstance(event, Held):
            assert event.holds[0].checkpoint_id == rig.head.entry.id
            upcoming += rig.history.step(rig.head).next
            event = rig.proceed(STEP)
        assert upcoming == ["before", "inner", "after"]
        assert (event.ending.status, rig.values) == ("finished", {"log": ["before", "after"], "n": 10})
        assert len(rig.history.timeline.branches) == 1


def test_a_held_run_does_not_go_on_once_another_client_has_moved_the_thread(server_url):
    with attached(server_url, "asks") as rig:
        rig.start({"n": 0}, STEP)
        with attached(server_url, "asks", rig.history.thread_id) as other:
            other.run(other.resuming())
        assert "moved thread" in rig.proceed().ending.failure.message
        assert len(rig.runs) == 2


def test_breakpoints_hold_and_keep_the_graphs_own(server_url):
    with attached(server_url, "stops_itself") as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("before", ("a",)), Breakpoint("after", ("a",)))))
        assert rig.start({"n": 0}).holds[0].reason == "breakpoint before a"
        assert rig.proceed().holds[0].reason == "breakpoint after a"
        assert rig.proceed().ending.status == rig.history.status(rig.head) == "paused"
        assert rig.values["log"] == ["a", "b"]
        assert rig.run(rig.resuming()).ending.status == "finished"


def test_a_breakpoint_that_a_server_cannot_keep_is_refused(server_url):
    with attached(server_url, "nested") as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("before", ("inner", "two")),)))
        assert "before inner/two" in rig.start({"n": 0}).message


def test_a_paced_run_goes_on_by_itself(server_url):
    with attached(server_url, "commands") as rig:
        assert rig.start({"n": 1}, Stride(delay=0.001)).ending.status == "finished"
        assert rig.values == {"n": 2, "log": ["done"]}


def test_pause_lets_the_running_node_finish(server_url, tmp_path):
    with attached(server_url, "gated") as rig:
        until_waiting(rig, tmp_path)
        rig.driver.send(Proceed(STEP, release=False))
        (tmp_path / "open").touch()
        assert "will start again" in rig.rest().holds[0].reason
        assert rig.values["log"] == ["first", "wait"]
        (tmp_path / "again").touch()
        assert rig.proceed().ending.status == "finished"
        assert rig.values["log"] == ["first", "wait", "last"]


def test_stop_ends_a_node_that_hangs_and_the_thread_can_go_on(server_url, tmp_path):
    with attached(server_url, "gated") as rig:
        until_waiting(rig, tmp_path)
        with attached(server_url, "gated", rig.history.thread_id) as other:
            assert "Another run is going on" in other.start({"n": 0}).message
        rig.driver.send(Stop())
        assert rig.until(Ended).ending.status == "stopped"
        assert rig.history.status(rig.head) == "unfinished"
        (tmp_path / "open").touch()
        (tmp_path / "again").touch()
        assert rig.run(rig.resuming()).ending.status == "finished"
        assert rig.values["log"] == ["first", "wait", "last"]


def test_parallel_interrupts_are_answered_by_id(server_url):
    with attached(server_url, "asks_within") as rig:
        assert rig.start({"n": 0}).ending.status == "paused"
        asked = {(*each.namespace, each.node): each.id for each in rig.waiting}
        assert asked.keys() == {("inner", "ask"), ("beside",)}
        assert rig.run(Resume(rig.head.entry.id, {asked["beside",]: "b"})).ending.status == "paused"
        assert [each.value for each in rig.waiting] == ["inner?"]
        rig.run(rig.resuming("four"))
        assert rig.values == {"log": ["b"], "n": 4}


def test_a_join_is_stepped_to_and_answered_although_the_server_does_not_list_it(server_url):
    with attached(server_url, "asks_at_a_join") as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("before", ("review",)),)))
        assert rig.start({"n": 0}).holds[0].reason == "breakpoint before review"
        assert rig.proceed().ending.status == "paused"
        assert [(each.node, each.value) for each in rig.waiting] == [("review", "ok?")]
        assert rig.run(rig.resuming("yes")).ending.status == "finished"
        assert (rig.steps[-1].nodes, rig.values["log"]) == (("review",), ["a", "b", "yes"])


@pytest.mark.parametrize("graph", ["asks", "asks_twice"])
def test_a_stale_answer_is_not_sent(server_url, graph):
    with attached(server_url, graph) as rig:
        rig.start({"n": 0})
        stale = rig.resuming("late")
        with attached(server_url, graph, rig.history.thread_id) as other:
            other.run(other.resuming("early"))
        assert "moved thread" in rig.run(stale).message
        assert len(rig.runs) == 2


def test_a_replay_asks_again_and_takes_another_answer(server_url):
    with attached(server_url, "asks") as rig:
        rig.start({"n": 0})
        rig.run(rig.resuming("yes"))
        assert rig.run(fork_after(rig, "draft")).ending.status == "paused"
        rig.run(rig.resuming("no"))
        assert rig.values["log"] == ["draft", "no", "send"]
        assert len(rig.history.timeline.branches) == 2


def test_a_fork_inside_a_subgraph_with_its_own_checkpointer(server_url):
    with attached(server_url, "nested_with_memory") as rig:
        rig.start({"n": 0})
        fork = fork_after(rig, "one")
        rig.events.clear()
        assert rig.run(fork).ending.status == "finished"
        started = [each.path for each in rig.events if isinstance(each, TaskStarted)]
        assert started == [("inner",), ("inner", "two"), ("after",)]
        assert rig.values["n"] == 10


def test_a_failure_is_named_and_an_edit_cures_it(server_url):
    with attached(server_url, "fails") as rig:
        failure = rig.start({"n": 0}).ending.failure
        assert (failure.node, "by zero" in failure.message) == ("divide", True)
        fork = fork_after(rig, "fine", Edit("n", 2, overwrite=True), Edit("log", ["mine"], overwrite=True))
        assert rig.run(fork).ending.status == "finished"
        assert rig.values == {"log": ["mine"], "n": 3}
        assert [step.entry.kind for step in rig.steps[-2:]] == ["update", "loop"]


def test_a_failure_that_no_task_stored_is_named(server_url):
    with attached(server_url, "conflict") as rig:
        assert "only one value per step" in rig.start({"n": 0}).ending.failure.message
        assert rig.history.status(rig.head) == "failed"


def test_an_edit_goes_through_the_reducer_and_the_router(server_url):
    with attached(server_url, "loop") as rig:
        rig.start({"n": 2})
        held = rig.run(fork_after(rig, "check", Edit("n", 2, overwrite=True), Edit("log", ["mine"])), STEP)
        assert (held.holds[0].checkpoint_id, rig.history.step(rig.head).next) == (rig.head.entry.id, ("work",))
        rig.proceed()
        assert rig.values["log"] == [2, "check", "mine", 2, "check"]


def test_an_overwritten_conversation_still_holds_messages(server_url):
    with attached(server_url, "chat") as rig:
        rig.start({"messages": []})
        first, second = rig.history.step(rig.after("reply")).values["messages"]
        rig.run(
            fork_after(rig, "fix", Edit("messages", [{**second, "content": "edited"}, first], overwrite=True)), STEP
        )
        assert [each["content"] for each in rig.values["messages"]] == ["edited", "draft"]
        assert [step.entry.kind for step in rig.steps[-2:]] == ["loop", "update"]


def test_an_edit_that_loses_a_commands_route_says_so(server_url):
    with attached(server_url, "commands") as rig:
        rig.start({"n": 1})
        assert "Command" in rig.run(fork_after(rig, "decide", Edit("n", 5))).ending.failure.message


def test_bad_edits_store_nothing(server_url):
    with attached(server_url, "diamond") as rig:
        rig.start({"n": 0})
        head = rig.head
        rig.driver.send(PreviewEdit(1, rig.history.thread_id, fork_after(rig, "split", Edit("nope", 1))))
        assert rig.until(Reply).error == "The state has no field 'nope'. It has: log, n."
        assert "one node" in rig.run(fork_after(rig, "z", Edit("n", 1))).message
        assert "not stored" in rig.run(fork_after(rig, "split", Edit("log", 3))).message
        assert rig.head == head


def test_the_store_is_listed(server_url):
    with attached(server_url, "loop") as rig:
        rig.source.connection.client.store.put_item(["users", "ann"], "likes", {"colour": "red"})
        rig.driver.send(ListStore(1))
        assert [(item.namespace, item.value) for item in rig.until(Reply).items] == [
            (("users", "ann"), {"colour": "red"})
        ]


def test_a_retry_that_stops_in_its_subgraph_is_no_failure(server_url):
    with attached(server_url, "flaky_within") as rig:
        assert rig.start({"n": 0}).ending.status == "failed"
        assert rig.run(rig.resuming()).ending.status == "paused"
        (listed,) = rig.source.threads(ThreadQuery(text=rig.history.thread_id)).threads
        assert listed.status == rig.history.status(rig.head) == "unfinished"
