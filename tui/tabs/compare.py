"""The marked checkpoint and the shown one, side by side."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest

from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.diff import Delta, diff
from backedge.history.wording import full_label
from backedge.model import ABSENT, Step, Unknown
from backedge.model.comparing import with_ids_of
from backedge.model.values import same
from backedge.model.wording import node_list, path_text
from backedge.tui.dialogs.viewer import Viewer
from backedge.tui.panels.history_tracks import MARK
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, BAD, FAINT, GOOD, MUTED, NAME, STRONG, WARNING, cut_lines, styled
from backedge.tui.tabs.base import Tab
from backedge.tui.widgets.deltas import both_sides
from backedge.tui.widgets.rows import Row, note, paged

_PAGE = 12
_LINES = 4
_MARGINS = 4
"""The cursor, the scrollbar and a tree's marker."""

_Sides = tuple[Content, Content]


class CompareTab(Tab):
    TITLE = "Compare"
    SHORT_TITLE = "Both"

    def has_content(self, view: View) -> bool:
        return view.comparison is not None

    def basis(self, view: View) -> tuple[object, ...]:
        comparison = view.comparison
        return (*super().basis(view), view.reasons, comparison and (comparison.other.entry, comparison.split_id))

    def rows(self, view: View) -> Iterator[Row]:
        if view.comparison is None or view.step is None:
            yield note("No checkpoint is marked to compare with.")
            return
        marked, shown = view.comparison.other, view.step
        if marked.id == shown.id:
            hint = "This is the marked checkpoint. Move to another to compare the two."
            yield Row(styled((f"{MARK} ", ACCENT), (hint, MUTED)), lines=None, hang=2)
            return
        heads = (_heading(view, marked, f"{MARK} "), _heading(view, shown, "◉ "))
        yield Row(partial(self._columns, lambda: heads), key=("heads",), lines=None)
        if view.comparison.split_id == shown.id:
            yield note("The branches part here.", ACCENT, key=("split",))
        if problem := marked.checkpoint.problem or shown.checkpoint.problem:
            yield note(f"One of them cannot be read: {problem}.", WARNING)
            return
        if marked.next != shown.next:
            nexts = (_next(marked), _next(shown))
            yield Row(partial(self._columns, lambda: nexts), key=("next",), lines=None)
        yield from self._channel_rows(marked, shown)

    def _channel_rows(self, marked: Step, shown: Step) -> Iterator[Row]:
        alike, unknown = [], []
        for channel in dict.fromkeys([*shown.values, *marked.values]):
            old, new = (step.values.get(channel, ABSENT) for step in (marked, shown))
            new = with_ids_of(old, new)
            if isinstance(old, Unknown) or isinstance(new, Unknown):
                unknown.append(channel)
            elif same(old, new):
                alike.append(channel)
            else:
                rows = partial(self._delta_rows, partial(diff, old, new, (channel,)))
                yield Row(styled((one_line(channel, 60), NAME)), channel, rows, opened=True, value=new, path=(channel,))
        if alike:
            yield Row(styled((f"{plural(len(alike), 'field')} the same", MUTED)), key=("same",))
        if unknown:
            yield note(f"Not compared, as not known: {one_line(', '.join(unknown))}", WARNING)

    def _delta_rows(self, deltas: Callable[[], Iterator[Delta]]) -> Iterator[Row]:
        return paged(map(self._delta_row, deltas()), _PAGE)

    def _delta_row(self, delta: Delta) -> Row:
        def sides() -> _Sides:
            place = (f"{path_text(delta.place[1:])} " if delta.place[1:] else "", MUTED)
            old, new = both_sides(delta.old, delta.new)
            return (
                Content() if delta.old is ABSENT else styled(("- ", BAD), place, old),
                Content() if delta.new is ABSENT else styled(("+ ", GOOD), place, new),
            )

        is_gone = delta.new is ABSENT
        return Row(
            partial(self._columns, sides, nested=True),
            lines=None,
            value=delta.old if is_gone else delta.new,
            path=(delta.path[:-1] or delta.path) if is_gone else delta.path,
            action=lambda: self.app.push_screen(
                Viewer(path_text(delta.place), {"marked": delta.old, "shown": delta.new})
            ),
        )

    def _columns(self, sides: Callable[[], _Sides], *, nested: bool = False) -> Content:
        """Called again for each width. The rule stands in one column, however far a row is indented."""
        room = self.size.width - _MARGINS
        indent = (2 if room + 2 > 50 else 1) if nested else 0
        widths = (max((room - 3) // 2 - indent, 2), max((room - 3) // 2, 2))
        left, right = (_fitted(side, width) for side, width in zip(sides(), widths, strict=True))
        pairs = zip_longest(left, right, fillvalue=Content())
        return Content("\n").join(styled(a.truncate(widths[0], pad=True), (" │ ", FAINT), b) for a, b in pairs)


def _fitted(text: Content, width: int) -> list[Content]:
    return cut_lines([line.rstrip() for line in text.wrap(width)], _LINES, width)


def _heading(view: View, step: Step, glyph: str) -> Content:
    produced_by = one_line(full_label(step.entry, step.nodes), 40)
    title = styled((glyph, ACCENT), (f"step {step.entry.step:,} {produced_by}", STRONG))
    branch = view.thread.timeline.branch_of(step.id) if view.thread and len(view.branches) > 1 else None
    return title if branch is None else styled(title, (f"\n{one_line(view.reasons[branch], 40)}", MUTED))


def _next(step: Step) -> Content:
    return styled(("next: ", MUTED), one_line(node_list(step.next)) or "nothing")
