"""The run tree, the Calls tab and the Source tab on a coordinator with parallel subagents."""

from contextlib import asynccontextmanager

from backedge.tui.tabs.calls import CallsTab
from support.screen import example_session, open_screen

ASKED = {"messages": [{"role": "user", "content": "Explain large uploads and prices"}]}


@asynccontextmanager
async def researched(size):
    async with open_screen(example_session("research"), input=ASKED, size=size) as screen:
        await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        yield screen


async def test_a_finished_run_opens_on_its_last_step_that_did_something():
    async with researched((80, 24)) as screen:
        assert (screen.view.step.nodes, screen.view.at_end) == (("model",), True)
        assert "replied" in screen.text(screen.bench.banner)
        await screen.press("minus", "minus", "minus", "minus", "minus")
        await screen.burst("space", "space")
        assert screen.view.position == 0
        await screen.press("end")
        assert screen.view.step.nodes == ("PIIMiddleware[email].after_model",)


async def test_the_header_says_when_its_figures_are_not_the_whole_runs():
    async with researched((200, 30)) as screen:
        await screen.press("end")
        assert f"finished · {screen.view.run_usage}" in screen.text(screen.bench.header)
        await screen.press("left", "left")
        assert f"to here: {screen.view.run_usage}" in screen.text(screen.bench.header)
        screen.app.state.cursor.seek(max(at for at, each in enumerate(screen.view.line) if each.entry.ns))
        await screen.until_text("before tools: ")


async def test_the_tree_opens_with_the_shown_step_in_view():
    async with researched((80, 14)) as screen:
        await screen.press("u")
        await screen.until_text("▌    scripted → Uploads")
        assert "coordinator · Explain" not in screen.text(screen.bench.inspector.tab)


async def test_the_tree_and_the_history_follow_each_other():
    async with researched((140, 50)) as screen:
        inspector = screen.bench.inspector

        def selected():
            return next(line for line in screen.text(inspector.tab).splitlines() if "▌" in line)

        await screen.press("u")
        assert "scripted → Uploads" in selected()
        await screen.press("left", "left")
        assert "research ×2" in selected()

        await screen.click("look_up prices", inspector.tab)
        assert (screen.view.step.entry.namespace, screen.view.step.nodes) == (("tools",), ("tools",))
        assert "researcher · prices › tools" in screen.text(inspector)
        await screen.press("7")
        assert "def look_up" in screen.text(inspector)
        assert "ToolNode" not in screen.text(inspector)

        await screen.press("u", "down", "enter")
        assert isinstance(inspector.tab, CallsTab)
        await screen.until_text("since its last call 3 messages added, 1 message removed")
        await screen.press("7")
        assert "middleware brief" in screen.text(inspector)

        await screen.press("u", "up", "up", "up", "enter")
        assert "▸ researcher · prices" in selected()
        assert "look_up prices" not in screen.text(inspector)


async def test_the_tree_that_grew_live_is_the_one_that_is_read_afterwards():
    session = example_session("research")
    async with open_screen(session, size=(140, 50)) as screen:
        await screen.press("ctrl+s")
        await screen.until(lambda view: view.phase == "held" and view.step is not None)
        while not screen.view.gathered.visits:
            shown = screen.view.step.id
            await screen.press("s")
            await screen.until(
                lambda view, id_=shown: view.step.id != id_ and view.phase == "held" and not view.scanning
            )
        await screen.press("u")
        assert "researcher" not in screen.text(screen.bench.inspector.tab)
        await screen.press("c")
        view = await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        grown = screen.text(screen.bench.inspector.tab)
        assert grown.count("researcher · ") == grown.count("scripted → look_up") == 3
    async with open_screen(example_session("research"), thread_id=view.thread_id, size=(140, 50)) as screen:
        read = await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        assert read.gathered.visits == view.gathered.visits
