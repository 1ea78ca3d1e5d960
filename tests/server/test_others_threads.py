"""A fork of another client's thread goes to a copy on the server."""

from contextlib import closing

import pytest
from langgraph_sdk import get_sync_client

from backedge.debugger.copies import is_anothers
from backedge.errors import BackedgeError
from backedge.service.branching import edits_from_json
from backedge.service.opening import attach_session
from backedge.service.tracing import trace_thread
from support.screen import open_screen
from support.server import attached


@pytest.fixture
def client(server_url):
    with get_sync_client(url=server_url, api_key=None) as opened:
        yield opened


@pytest.fixture
def thread_id(client):
    """A thread that the application has run."""
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "loop", input={"n": 1})
    return thread_id


def fork(url, thread_id, changes, **options):
    with closing(attach_session(url, thread_id=thread_id, **options)) as session:
        session.load(print)
        at = next(each.entry.id for each in session.threads.get(thread_id).line if "work" in each.flow.nodes)
        plan = session.plan_fork(thread_id, at).edited(edits_from_json(changes))
        return list(trace_thread(session, thread_id, plan, print))[-1]


@pytest.mark.parametrize("changes", [{}, {"log": ["mine"]}])
def test_a_fork_goes_to_a_copy_and_later_ones_stay_there(server_url, client, thread_id, changes):
    before = client.threads.get_history(thread_id, limit=100)
    result = fork(server_url, thread_id, changes)
    assert (result.status, "mine" in result.values["log"]) == ("finished", bool(changes))
    assert client.threads.get_history(thread_id, limit=100) == before
    assert fork(server_url, result.thread_id, changes).thread_id == result.thread_id
    copies = client.threads.search(metadata={"backedge_copy_of": thread_id})
    assert [each["thread_id"] for each in copies] == [result.thread_id]
    client.runs.wait(result.thread_id, "loop", input={"n": 2})
    assert fork(server_url, result.thread_id, changes).thread_id != result.thread_id


def test_a_bad_edit_makes_no_copy_and_write_changes_the_real_thread(server_url, client, thread_id):
    with pytest.raises(BackedgeError, match="no field 'nope'"):
        fork(server_url, thread_id, {"nope": 1})
    assert fork(server_url, thread_id, {"log": ["mine"]}, write=True).thread_id == thread_id
    assert "mine" in client.threads.get_state(thread_id)["values"]["log"]
    assert client.threads.search(metadata={"backedge_copy_of": thread_id}) == []


def test_a_thread_is_backedges_own_only_if_no_other_client_has_run_it(server_url, client, thread_id):
    with attached(server_url, "loop") as ours, attached(server_url, "loop", thread_id) as theirs:
        for rig in (ours, theirs):
            rig.start({"n": 2})
        assert (is_anothers(ours.history), is_anothers(theirs.history)) == (False, True)
        client.runs.wait(ours.history.thread_id, "loop", input={"n": 2})
        assert is_anothers(ours.history)


async def test_the_screen_moves_to_the_copy(server_url, client, thread_id):
    before = client.threads.get_state(thread_id)
    async with open_screen(attach_session(server_url, thread_id=thread_id), thread_id=thread_id) as screen:
        await screen.until_phase("finished")
        await screen.press("left", "left", "f", "c")
        view = await screen.until(lambda view: view.phase == "finished" and len(view.branches) == 2)
        assert any(f"copy on the server: --thread {view.thread_id}" in notice for notice in screen.notices)
    assert client.threads.get_state(thread_id) == before
