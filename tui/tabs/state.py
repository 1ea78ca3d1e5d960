"""The whole state at the shown step, as a tree."""

from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.tui.state.view import View
from backedge.tui.styles import INFO, MUTED, NAME, WARNING, styled
from backedge.tui.tabs.base import RevealingTab
from backedge.tui.widgets.rows import Row, note
from backedge.tui.widgets.values import stale_mark, value_row


class StateTab(RevealingTab):
    TITLE = "State"

    def rows(self, view: View) -> Iterator[Row]:
        if (step := view.step) is None:
            return
        if step.checkpoint.problem:
            yield note(f"This checkpoint cannot be read: {step.checkpoint.problem}.", WARNING)
        elif not step.values:
            yield note("No channel has a value yet.")
        changed = {change.channel for change in step.changes if change.effect != "unchanged"}
        for channel, value in step.values.items():
            name = one_line(channel, 60)
            named = (f"{name}* ", NAME) if channel in changed else (f"{name}  ", INFO)
            label = styled(
                named, stale_mark(view.stale.get(channel)), ("inferred " if channel in step.inferred else "", WARNING)
            )
            yield value_row(label, value, key=channel, path=(channel,))
        if changed & step.values.keys():
            yield Row(styled(("* changed in this step", MUTED)), key=("legend",))
