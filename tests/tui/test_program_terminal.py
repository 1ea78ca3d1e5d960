"""Real programs on the terminal that `exec` gives them."""

import sys
import textwrap

from textual import events

from backedge.service.watching import watch_session
from support.screen import open_screen
from support.watching import write_program

GRAPH = """
    from langgraph.graph import START, MessagesState, StateGraph
    def run(node): StateGraph(MessagesState).add_node(node).add_edge(START, node.__name__).compile().invoke({})
"""


def running(tmp_path, *sources, size=(80, 24)):
    script = write_program(tmp_path / "app.py", "".join(map(textwrap.dedent, sources)))
    return open_screen(watch_session([sys.executable, str(script)]), size=size, loaded=False)


async def test_a_full_screen_program_gets_every_key_its_size_and_the_mouse(tmp_path):
    source = """
    import curses
    def main(window):
        curses.mousemask(curses.BUTTON1_PRESSED); curses.mouseinterval(0); curses.set_escdelay(1)
        seen = "ready"
        while True:
            window.erase(); window.addstr(2, 3, f"{seen!a} in {window.getmaxyx()}")
            if (seen := window.get_wch()) == "q": return
            seen = curses.getmouse()[1:3] if seen == curses.KEY_MOUSE else seen
            seen = curses.keyname(seen).decode() if isinstance(seen, int) else seen
    print("before"); curses.wrapper(main); input("after")
    """
    keys = {"down": "KEY_DOWN", "f2": "KEY_F(2)", "shift+tab": "KEY_BTAB", "tab": r"\t", "ctrl+a": r"\x01"}
    keys |= {"escape": r"\x1b", "backspace": "KEY_BACKSPACE", "enter": r"\n", "?": "?", " ": " "}
    async with running(tmp_path, source) as screen:
        await screen.until_text("'ready' in (20, 78)")
        assert "before" not in screen.text()
        await screen.press("I")
        for key, name in keys.items():
            await screen.press(key)
            await screen.until_text(f"'{name}' in")
        await screen.pilot.mouse_down(offset=(11, 7))
        await screen.until_text("(10, 5) in")
        await screen.pilot.resize_terminal(100, 30)
        await screen.until_text("in (26, 98)")
        await screen.press("ctrl+right_square_bracket")
        assert "I type" in screen.text()
        await screen.press("I", "q")
        await screen.until_text("after")
        assert "before" in screen.text()


async def test_a_password_is_never_shown_and_ctrl_c_reaches_the_program(tmp_path):
    source = """
    import getpass
    typed = getpass.getpass("Password: ")
    try: input(f"{len(typed)} characters ")
    except KeyboardInterrupt: print("interrupted")
    """
    async with running(tmp_path, source) as screen:
        await screen.until_text("Password:")
        await screen.burst("I", *"hunter", events.Paste("2secret"))
        assert "hunter" not in screen.text()
        await screen.press("enter")
        await screen.until_text("13 characters")
        await screen.press("ctrl+c")
        await screen.until_text("exited with status 0")
        assert "interrupted" in screen.text()
        assert "hunter" not in screen.text()


async def test_a_live_display_is_redrawn_in_place_and_a_coloured_secret_is_masked(tmp_path, monkeypatch):
    source = r"""
    from rich.live import Live
    with Live(auto_refresh=False) as live:
        for number in range(5): live.update(f"analyst {number}\nwriter {number}", refresh=True)
    print("\x1b]52;c;aGk=\x07key hush-\x1b[1;36m1234567890\x1b[0m-hush\n\x1b[8mconcealed\x1b[0m")
    """
    monkeypatch.setenv("SHOP_API_KEY", "hush-1234567890-hush")
    async with running(tmp_path, source) as screen:
        await screen.until_text("exited with status 0")
        text = screen.text()
        assert (text.count("analyst"), "writer 4" in text, "key " in text) == (1, True, True)
        assert "1234567890" not in text
        assert "concealed" not in text
        assert not screen.app.clipboard


async def test_a_flood_keeps_its_end_which_can_be_scrolled_back(tmp_path):
    async with running(tmp_path, "for n in range(20_000): print('row', n, '.' * 20)\ninput('done')") as screen:
        await screen.until_text("done")
        await screen.press("I", "shift+pageup")
        assert ("row 19970 " in screen.text(), "done" in screen.text()) == (True, False)
        await screen.press("x")
        await screen.until_text("donex")


async def test_pdb_has_the_screen_while_it_is_typed_into(tmp_path):
    async with running(tmp_path, GRAPH, "def think(state):\n    breakpoint()\n    return {}\nrun(think)") as screen:
        await screen.until(lambda view: view.running and "(Pdb)" in screen.text())
        await screen.burst("I", *"list", "enter")
        await screen.until_text("[EOF]")
        assert "def think(state):" in screen.text()
        await screen.press("escape")
        assert "Graph" in screen.text()
        await screen.burst("I", "c", "enter")
        await screen.until_phase("finished")
