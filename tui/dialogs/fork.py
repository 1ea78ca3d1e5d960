"""Says what a new branch will run and reuse, and asks how to begin it."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

from textual import events
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from backedge.base.text import one_line
from backedge.model.wording import node_list
from backedge.replays.forecast import ToolForecast
from backedge.replays.policy import Policy
from backedge.service.branching import ForkPlan
from backedge.tui.dialogs.base import Dialog
from backedge.tui.dialogs.reuse import ForkRemark, Reuse
from backedge.tui.keys import spell
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, INFO, KEY, MUTED, WARNING, styled
from backedge.tui.typeahead import Typeahead
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_MOST_TOOL_LINES = 8

Decision = Literal["run", "step", "afresh", "back", "edit", "answer", "write"]

_KEYS: dict[Decision, str] = {
    "run": "c",
    "step": "s",
    "afresh": "a",
    "back": "b",
    "edit": "e",
    "answer": "n",
    "write": "o",
}
_STARTS = ("run", "step", "afresh")


class ForkDialog(Dialog[Decision]):
    DEFAULT_CSS = """
    ForkDialog {
        & > #frame { max-width: 80; height: auto; max-height: 100%; }
        #remarks { height: auto; }
        #tools { height: auto; margin-top: 1; }
        #choices { height: auto; margin-top: 1; }
    }
    """
    AUTO_FOCUS = "#choices"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "cancel"),
        Binding("t", "other_list"),
        Binding("enter", "drop_if_typed_ahead", priority=True),
        *(Binding(key, f"decide({decision!r})") for decision, key in _KEYS.items()),
    ]

    def __init__(
        self,
        title: str,
        remarks: Sequence[ForkRemark | Reuse],
        choices: dict[Decision, str],
        guard: Typeahead | None = None,
    ) -> None:
        """With a `guard`, no choice is under the cursor, and keys that were typed ahead choose nothing."""
        super().__init__(title)
        self._offered, self._said = choices, remarks
        self._reuse = next((each for each in remarks if isinstance(each, Reuse) and each.forecast.tools), None)
        self._tools = RowView(id="tools")
        self._remarks = RowView(has_cursor=False, id="remarks")
        self._remarks.set_rows(self._remark_rows)
        self._choices = RowView(id="choices")
        self._choices.set_rows(self._choice_rows)
        self._choices.styles.height = len(choices)
        self._guard, self._shown_at = guard, math.inf
        if guard is None:
            self._choices.move_to(0)
        if self._reuse:
            self._tools.set_rows(partial(self._reuse.tool_rows, self._switch))
        self._show_hints()

    def compose_body(self) -> ComposeResult:
        yield self._remarks
        if self._reuse:
            yield self._tools
        yield self._choices

    def on_mount(self) -> None:
        self._shown_at = time.monotonic()

    def on_resize(self, event: events.Resize) -> None:
        # The border, the gap and the keys take four lines. On a tiny screen the remarks scroll, and the choices stay.
        room = event.size.height - len(self._offered) - 4
        if self._reuse:
            self._tools.styles.max_height = lines = max(min(room // 2, _MOST_TOOL_LINES), 1)
            room -= self._tools.lines_needed(min(event.size.width, 80) - 2, at_most=lines) + 1
        self._remarks.styles.max_height = max(room, 1)

    def on_descendant_focus(self) -> None:
        if self.focused is self._tools and self._tools.current is None:
            self._tools.move_to(0)
        self._show_hints()

    def action_other_list(self) -> None:
        if self._reuse and not self._is_typed_ahead:
            self.set_focus(self._choices if self.focused is self._tools else self._tools)

    def action_decide(self, decision: Decision) -> None:
        if decision in self._offered and not self._is_typed_ahead:
            self.finish(decision)

    def action_drop_if_typed_ahead(self) -> None:
        if not self._is_typed_ahead:
            raise SkipAction

    @property
    def _is_typed_ahead(self) -> bool:
        return self._guard is not None and self._guard.pressed_at <= self._shown_at

    def _show_hints(self) -> None:
        is_on_tools = self.focused is self._tools
        self._tools.cursor_style, self._choices.cursor_style = ("", "idle") if is_on_tools else ("idle", "")
        hints = [Hint("enter", "switch" if is_on_tools else "choose"), Hint("down", "move")]
        hints += [Hint("t", "back to the choices" if is_on_tools else "switch a tool")] if self._reuse else []
        self.set_hints(hints, cancel="cancel")

    def _switch(self, tool: ToolForecast) -> None:
        assert self._reuse
        self.show_error("" if tool.can_switch else "No recorded result can stand in for it.")
        if tool.can_switch:
            self._reuse.switch(tool.name)
            self._tools.set_rows(partial(self._reuse.tool_rows, self._switch))
            self._remarks.set_rows(self._remark_rows)

    def _remark_rows(self) -> Iterator[Row]:
        for each in self._said:
            for glyph, text, style in each.remarks() if isinstance(each, Reuse) else [each]:
                yield Row(styled(f"{glyph} ", text).stylize_before(style), lines=None, hang=2)

    def _choice_rows(self) -> Iterator[Row]:
        for decision, text in self._offered.items():
            yield Row(styled((spell(_KEYS[decision]), KEY), " ", text), action=partial(self.finish, decision))


def fork_reuse(plan: ForkPlan, policy: Policy) -> Reuse:
    runs = f"{node_list(plan.step.next)} and every node after it"
    return Reuse(plan.reusable, replace(policy, checked=plan.checked), runs)


def fork_dialog(
    title: str,
    remarks: Sequence[ForkRemark | Reuse],
    choices: dict[Decision, str],
    plan: ForkPlan,
    view: View,
    guard: Typeahead,
) -> ForkDialog:
    """Returns the dialog for a fork. On another program's thread it first says where the fork goes."""
    if not plan.is_anothers:
        return ForkDialog(title, remarks, choices)
    name = one_line(view.thread_id or "", 40)
    if plan.fork.in_place or (view.program and view.program.write):
        consequence = (
            f"This changes the real thread {name}. The program that owns it will go on from this fork, and will no "
            "longer see any later step or turn."
        )
        starts = {key: f"{text}, in the real thread" for key, text in choices.items() if key in _STARTS}
        return ForkDialog(title, [ForkRemark("!", consequence, f"bold {BAD}"), *remarks], choices | starts, guard)
    copied = ForkRemark("+", f"This goes to a copy. Thread {name} is another program's, and stays as it is.", INFO)
    return ForkDialog(title, [copied, *remarks], {**choices, "write": "Change the real thread instead…"})


def closing_remarks(view: View, *, branches: bool = True) -> Iterator[ForkRemark]:
    """Says what a fork does to the run that is going, and to what is stored."""
    if view.live:
        yield ForkRemark("■", "The run that is going now stops first.", WARNING)
    begins = "starts a new branch" if branches else "goes on from the branch's end"
    yield ForkRemark("·", f"This {begins}. Stored steps stay as they are.", MUTED)
