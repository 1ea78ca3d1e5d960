"""Each thing that tui/textual_private.py assumes of Textual, and that no other module assumes anything."""

import ast
import re
from pathlib import Path

import pytest
from textual.app import App
from textual.command import CommandPalette
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen, Screen
from textual.scroll_view import ScrollView
from textual.widgets import Checkbox, Input, OptionList, Static, TextArea

from backedge.tui import textual_private
from backedge.tui.textual_private import (
    PALETTE_CSS,
    Shrinking,
    Toggle,
    paint_now,
    refresh_scrollbars,
    retitle,
    screen_lines,
)


class Holder(App):
    CSS = "Static { border: round red; height: 3; } #rest { height: 1fr; } Shrinking { height: auto; }"

    def __init__(self, widget):
        super().__init__()
        self.widget = widget

    def compose(self):
        yield self.widget

    @property
    def text(self):
        return "\n".join(line.text for line in screen_lines(self.screen))


@pytest.mark.parametrize("layout", [False, True])
async def test_a_change_is_painted_at_once_unless_it_needs_a_layout(layout):
    app, frames = Holder(Static("body")), []
    async with app.run_test() as pilot:
        await pilot.pause()
        app.post_display_hook = lambda: frames.append(app.text)
        app.widget.update("other", layout=layout)
        paint_now(app.screen)
        assert ["other" in frame for frame in frames] == ([] if layout else [True])
        await pilot.pause()
        assert "other" in app.text


async def test_a_title_is_set_and_painted():
    app = Holder(Static("body"))
    async with app.run_test() as pilot:
        retitle(app.widget, Content("above"), Content("below"))
        await pilot.pause(0)
        top, body, bottom, *_ = app.text.splitlines()
        assert ("above" in top, "body" in body, "below" in bottom) == (True, True, True)


async def test_scrollbars_follow_a_new_virtual_size_at_once():
    app = Holder(ScrollView())
    async with app.run_test():
        app.widget.virtual_size = Size(500, 500)
        refresh_scrollbars(app.widget)
        assert app.widget.show_vertical_scrollbar


async def test_a_shrinking_container_is_not_stretched_by_its_child():
    class Five(Shrinking):
        def get_content_height(self, *_):
            return 5

    app = Holder(Five(Static(id="rest")))
    async with app.run_test():
        assert app.widget.size.height == 5
        assert hasattr(Static, "_has_relative_children_height")


async def test_a_toggle_shows_its_state_by_shape():
    app = Holder(Toggle("on", value=True))
    async with app.run_test():
        assert "[✓] on" in app.text


async def test_a_dialog_that_is_due_a_repaint_is_read_with_what_is_behind_it():
    app = Holder(Static("body"))
    async with app.run_test() as pilot:
        await app.push_screen(ModalScreen())
        await pilot.pause(0)
        app.screen.refresh()
        assert "body" in app.text


async def test_the_palette_has_the_parts_that_are_styled():
    class Framed(App):
        CSS = PALETTE_CSS

    async with Framed().run_test() as pilot:
        await pilot.app.push_screen(palette := CommandPalette())
        framed = [palette.query_one(name).styles.border_top[0] for name in ("#--input", "CommandList", "CommandInput")]
        assert framed == ["round", "round", ""]
        assert palette.query_one("#--container").styles.max_width.value == 100
        assert not palette.query_one("SearchIcon").display


def test_no_other_module_touches_a_private_name_of_textual():
    kinds = (App, Screen, ScrollView, Checkbox, Input, OptionList, TextArea)
    names = {name for kind in kinds for name in dir(kind)} | {*vars(App()), *vars(Static())}
    private = {name for name in names if name.startswith("_") and not name.startswith("__")}
    own = Path(textual_private.__file__)
    used = {
        (file.name, node.attr)
        for file in own.parent.rglob("*.py")
        if file != own and "state" not in file.parts and "textual" in (source := file.read_text())
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and node.attr in private
        and not re.search(rf"def {node.attr}\(|self\.{node.attr}\b[^=\n(]* = ", source)  # A name of its own.
    }
    assert not used
