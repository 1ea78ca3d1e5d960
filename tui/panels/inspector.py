"""The panel that explains the shown step: a strip of tabs, the chosen tab, pins, and where the run goes next."""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from backedge.history.wording import label, what_next
from backedge.model import Path
from backedge.model.wording import short_id
from backedge.text import one_line
from backedge.tui.ink import ACCENT, MUTED, ink
from backedge.tui.keys import Keymap
from backedge.tui.state.view import View
from backedge.tui.tabs.base import RevealingTab, Selection, Tab
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.pins import PinBar
from backedge.tui.widgets.tab_strip import TabStrip

_NEXT_CHARACTERS = 160


class Inspector(Vertical):
    DEFAULT_CSS = """
    Inspector {
        height: 1fr;
        & > #next { height: auto; max-height: 2; padding: 0 1; background: $surface; }
    }
    """

    def __init__(self, tabs: Sequence[Tab], unpin: Callable[[Path], object], keys: Keymap) -> None:
        super().__init__(classes="panel")
        self._view = View("")
        self._tabs = tabs
        self._strip = TabStrip()
        self._pins = PinBar(unpin)
        self._to_reveal: tuple[str, Path] | None = None
        self._next = Static(id="next")
        self._next_text = ""
        self._wanted = self.tab = self._tabs[0]

    @property
    def offered(self) -> list[Tab]:
        """The tabs that apply to the view."""
        return [tab for tab in self._tabs if tab.applies(self._view)]

    @property
    def selection(self) -> Selection | None:
        """The part of the state under the visible tab's cursor."""
        return self.tab.selection

    def compose(self) -> ComposeResult:
        yield self._strip
        yield from self._tabs
        yield self._pins
        yield self._next

    def show(self, view: View) -> None:
        self._view = view
        offered, had_focus = self.offered, self.tab.has_focus
        # A tab that does not apply to this step comes back at the next one where it does.
        self.tab = self._wanted if self._wanted in offered else offered[0]
        for tab in self._tabs:
            tab.display = tab is self.tab
        if had_focus:
            self.take_focus()
        self.tab.show(view)
        if self._to_reveal and view.step and view.step.id == self._to_reveal[0]:
            if isinstance(self.tab, RevealingTab):
                self.call_after_refresh(self.tab.reveal, self._to_reveal[1])  # A tab just opened has no size yet.
            self._to_reveal = None
        self._pins.show(view.pins)
        self._strip.show([tab.caption(view) for tab in offered], offered.index(self.tab))
        retitle(self, _title(view), ink(short_id(view.step.id)) if view.step else None)
        self._show_next(view)

    def open_tab(self, kind: type[Tab]) -> None:
        self._wanted = next(tab for tab in self._tabs if type(tab) is kind)
        self.show(self._view)
        self.take_focus()

    def reveal(self, kind: type[RevealingTab], checkpoint_id: str, path: Path) -> None:
        """Open a tab and, once that checkpoint is shown, put its cursor on a part of the state."""
        self._to_reveal = (checkpoint_id, path)
        self.open_tab(kind)

    def open_nth(self, index: int) -> None:
        if index < len(offered := self.offered):
            self.open_tab(type(offered[index]))

    def take_focus(self) -> None:
        self.screen.set_focus(self.tab)

    def on_tab_strip_chosen(self, message: TabStrip.Chosen) -> None:
        self.open_nth(message.index)

    def _show_next(self, view: View) -> None:
        text = one_line(what_next(view.step), _NEXT_CHARACTERS) if view.step else ""
        if text != self._next_text:
            self._next_text = text
            goes_back = view.step is not None and any(edge.back for edge in view.step.exits)
            self._next.update(ink((text, f"bold {ACCENT}" if goes_back else MUTED)))


def _title(view: View) -> Content:
    if (step := view.step) is None:
        return ink("Step")
    produced_by = "/".join([*step.entry.namespace, label(step.entry, step.nodes)])
    return ink(one_line(" · ".join(filter(None, [f"Step {step.entry.step:,}", produced_by, str(view.step_usage)]))))
