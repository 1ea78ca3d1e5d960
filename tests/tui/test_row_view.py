"""The list that every tab and most dialogs are made of."""

from textual.app import App
from textual.content import Content
from textual.geometry import Size

from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row


async def test_a_size_that_came_and_went_between_two_paints_hides_no_rows(monkeypatch):
    rows = RowView(has_cursor=False)
    rows.set_rows(lambda: [Row(Content(word)) for word in ("one", "two", "three")])
    async with App().run_test(size=(20, 3)) as pilot:
        await pilot.app.mount(rows)
        await pilot.pause()
        with monkeypatch.context() as patch:
            patch.setattr(RowView, "size", Size(20, 1))
            rows.action_move(-1)
        assert [rows.line_at(y).plain.strip() for y in range(3)] == ["one", "two", "three"]
