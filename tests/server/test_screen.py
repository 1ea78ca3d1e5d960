"""The screen on a server."""

from backedge.service.opening import attach_session
from support.screen import open_screen
from support.server import attached


async def test_an_assistant_is_chosen_from_a_list(server_url):
    async with open_screen(attach_session(server_url)) as screen:
        await screen.until_text("asks_twice")
        await screen.click("asks_twice")
        await screen.press("enter")
        view = await screen.until(lambda view: view.loading.state == "ready")
        assert (view.program.target, "ask" in view.topology.nodes) == (f"{server_url}/asks_twice", True)


async def test_run_scrub_fork_and_step(server_url):
    async with open_screen(attach_session(server_url, "loop"), input={"n": 1}) as screen:
        await screen.until_phase("finished")
        await screen.press("left", "left")
        assert screen.view.step.values == {"log": [1, "check"], "n": 2}
        await screen.press("f", "s")
        view = await screen.until(lambda view: view.phase == "held" and view.step.nodes == ("work",))
        assert len(view.branches) == 2
        await screen.press("c")
        assert (await screen.until_phase("finished")).step.values["n"] == 3


async def test_the_default_pace_leaves_a_run_its_recursion_limit(server_url):
    session = attach_session(server_url, "loop", config={"recursion_limit": 3})
    async with open_screen(session, input={"n": 0}, delay=None) as screen:
        view = await screen.until(lambda view: view.phase in ("failed", "finished"))
        assert (view.phase, view.delay) == ("failed", 0.6)


async def test_another_clients_answer_appears_by_itself(server_url):
    with attached(server_url, "asks") as other:
        other.start({"n": 0})
        thread_id = other.history.thread_id
        async with open_screen(attach_session(server_url, thread_id=thread_id), thread_id=thread_id) as screen:
            assert [each.value for each in (await screen.until_phase("paused")).waiting] == ["ok?"]
            other.send(other.resuming("yes"))
            assert (await screen.until_phase("finished")).step.values["log"] == ["draft", "yes", "send"]


async def test_the_overview_summarises_a_servers_threads_and_keeps_nothing(server_url, home):
    with attached(server_url, "asks") as other:
        other.start({"n": 0})
    async with open_screen(attach_session(server_url, "asks"), size=(140, 40)) as screen:
        await screen.press("ctrl+l", "slash")
        await screen.type(f"id:{other.history.thread_id}")
        await screen.until(lambda _: "ask asks: ok?" in screen.text() and "─ 1 thread " in screen.text())
    assert not (home / "index").exists()
