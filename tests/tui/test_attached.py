"""The screen on a real Agent Server."""

from backedge.service.opening import attach_session
from support.screen import open_screen
from support.server import server_url  # noqa: F401


async def test_assistants_are_chosen_and_changed_on_screen(server_url):  # noqa: F811
    async with open_screen(attach_session(server_url)) as screen:
        await screen.until_text("Choose a graph")
        first, second, *_ = screen.view.loading.choices
        assert "traceback" not in screen.text()
        await screen.press("enter")
        await screen.until(lambda view: view.loading.state == "ready" and view.program.target == first)
        await screen.press("ctrl+g")
        assert "example" not in screen.text()
        await screen.press("down", "enter")
        await screen.until(lambda view: view.loading.state == "ready" and view.program.target == second)

    async with open_screen(attach_session(server_url, first)) as screen:
        await screen.press("ctrl+g")
        await screen.until_text("open now")
        await screen.press("enter")
        await screen.until(lambda view: view.loading.state == "ready")
        assert (screen.view.program.target, screen.bench.start.switching_to) == (first, "")
