"""The start view: pick an input or give one, on a new thread or as the shown thread's next turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.widget import AwaitMount
from textual.widgets import Static

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.inputs.forms import Form, input_forms, is_chat, line_form
from backedge.model import ABSENT, Thread
from backedge.model.loading import Loading
from backedge.project.showcase import Showcase
from backedge.project.targets import display_name
from backedge.tui.keys import Keymap
from backedge.tui.panels.start_offers import (
    Offer,
    example_offers,
    recent_offers,
    report_rows,
    sample_offers,
    waiting_offers,
)
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, INFO, KEY, MUTED, WARNING, styled
from backedge.tui.textual_private import Toggle, retitle
from backedge.tui.widgets.entries import TextEntry
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.schema_form import SchemaForm

_ROOMY = 20
"""From this height of the panel, there is room for the showcase's summary."""


class StartPanel(Vertical):
    """Where the input is a line of text, that line keeps the focus, and the arrows move the list under it."""

    DEFAULT_CSS = """
    StartPanel {
        height: 1fr;
        #report, &.-failed #form { display: none; }
        &.-failed #report { display: block; }
        #summary, #subject, #why, #status { height: auto; padding: 0 1; }
        #summary { margin-bottom: 1; }
        #why { height: 3; background: $surface; }
        #status { max-height: 60%; }
        &.-own SchemaForm { max-height: 75%; }
        Checkbox { margin: 0 1; background: $background; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", priority=True, id="field.rows.up"),
        Binding("down", "move(1)", priority=True, id="field.rows.down"),
        Binding("tab", "edit_selected", priority=True),
    ]

    @dataclass
    class Chosen(Message):
        """The user chose a graph to switch to, or a thread to open."""

        target: str = ""
        thread_id: str = ""

    def __init__(self, keys: Keymap) -> None:
        super().__init__(classes="panel")
        self._keys = keys
        self._mounting: AwaitMount | None = None
        self.switching_to = ""
        """The target that is being loaded in place of this one."""
        self._view = View("")
        self._showcase: Showcase | None = None
        self._samples: list[Offer] = []
        self._recent: list[Offer] = []
        self._waiting: list[Offer] = []
        self._clicked: Offer | None = None
        self._subject = Static(id="subject")
        self._subject.display = False
        self._examples: list[Offer] = []
        self._forms: Sequence[Form] = ()
        self._samples_basis: object = None
        self._form_basis: object = None
        self._problem = ""
        self._failure: Loading | None = None
        self._turn_chosen: bool | None = None
        """The user's own choice, which outranks the default."""
        self._report = RowView(id="report")
        self._summary, self._why, self._status = Static(id="summary"), Static(id="why"), Static(id="status")
        self._list = RowView()
        self.editor = SchemaForm("Input", ())
        self._next_turn = Toggle()
        self._next_turn.can_focus = False  # A click on it must not change what Enter does.
        self._body = Vertical(
            self._summary, self._subject, self.editor, self._next_turn, self._status, self._list, self._why, id="form"
        )

    @property
    def same_thread(self) -> bool:
        """A thread that has no run yet is waiting for this one."""
        return self._continues if self._view.line else self._view.thread_id is not None

    @property
    def has_samples(self) -> bool:
        return bool(self._samples)

    @property
    def is_picking(self) -> bool:
        """Enter runs what is selected in the list, and not what is typed."""
        if self._has_line:
            return self.editor.is_blank or self._numbered is not None
        return self.screen.focused is self._list

    def compose(self) -> ComposeResult:
        yield from (self._body, self._report)

    def show(self, view: View, showcase: Showcase | None) -> None:
        self._view, self._showcase = view, showcase
        self._show_samples()
        self._show_form()
        self._show_turn()
        self._show_status()
        self._show_failure()

    def show_earlier(self, inputs: Sequence[Any], waiting: Sequence[Thread], subject: str) -> None:
        """Shows what was read from disk: recent inputs, the runs that wait, and what the graph works on."""
        self._recent, self._waiting = recent_offers(inputs), waiting_offers(waiting)
        self._subject.display = bool(subject)
        self._subject.update(styled((one_line(subject), INFO)))
        self._fill()

    async def type(self, text: str) -> None:
        await self.mounted()
        self.editor.take_focus()
        if isinstance(entry := self.screen.focused, TextEntry):
            entry.insert(text)

    def reset(self) -> None:
        """After a run has started. Going back to the thread without one keeps what was typed."""
        self._turn_chosen = None
        self._edit(ABSENT)

    async def mounted(self) -> None:
        """Waits for a new form, so that no key falls between it and the old one."""
        if mounting := self._mounting:
            self._mounting = None
            await mounting

    def take_focus(self) -> None:
        if self._failure:
            self.screen.set_focus(self._report)
        elif self._samples and not self._has_line:
            self.screen.set_focus(self._list)
        else:
            self.editor.take_focus()

    def swap_focus(self) -> None:
        if self.is_picking:
            self.editor.take_focus()
        else:
            self.screen.focus_next("StartPanel *")

    def toggle_thread(self) -> None:
        self._turn_chosen = not self._continues
        self._show_turn()

    def select(self, index: int) -> None:
        if index < len(self._samples):
            self._list.move_to(len(self._waiting) + index)

    def action_edit_selected(self) -> None:
        if self.is_picking and (offer := self._offer) and offer.input is not ABSENT:
            self._edit(offer.input)
            self.editor.take_focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._has_line and self.is_picking and not self._failure

    def action_move(self, by: int) -> None:
        self.editor.clear()
        self._list.action_move(by)

    def chosen_input(self) -> Any:
        """Gives the input that is selected or typed. If a graph or a thread is selected, it asks for that."""
        clicked, self._clicked = self._clicked, None
        if clicked or self.is_picking:
            offer = clicked or self._offer
            if offer and offer.input is ABSENT:
                self.post_message(self.Chosen(offer.target, offer.thread_id))
            return offer.input if offer else ABSENT
        form = self.editor.form
        return ABSENT if self.editor.is_blank and (form is None or form.is_line) else self.editor.read()

    def is_sample(self, value: Any) -> bool:
        return any(value == each.input for each in self._samples)

    def on_submitted(self) -> None:
        self._submit()

    def on_text_area_changed(self) -> None:
        if self._numbered is not None:
            self.select(self._numbered)
        if self._has_line and self.is_picking == (self._list.cursor_style == "idle"):
            self._show_choice()
            self._show_turn()

    def on_checkbox_changed(self) -> None:
        self._turn_chosen = self._next_turn.value

    @property
    def _has_line(self) -> bool:
        return bool(self._showcase and self._showcase.from_text)

    @property
    def _is_chat(self) -> bool:
        form, graph = self.editor.form, self._view.loaded
        return bool(form and graph and is_chat(form, graph.input_schema))

    @property
    def _numbered(self) -> int | None:
        """The index of the sample whose number is all that is typed. In a chat under way, a number is a reply."""
        numbers = [each.tag for each in self._samples if self._has_line and not (self._view.line and self._is_chat)]
        return numbers.index(text) if (text := self.editor.text.strip()) in numbers else None

    @property
    def _offers(self) -> list[Offer]:
        return [*self._waiting, *self._samples, *self._recent, *self._examples]

    @property
    def _offer(self) -> Offer | None:
        row = self._list.current
        return next((each for each in self._offers if row and each.key == row.key), None)

    @property
    def _continues(self) -> bool:
        if self._turn_chosen is not None:
            return self._turn_chosen
        return self._is_chat and not self.is_picking

    def _choose_graph(self, target: str) -> None:
        self.post_message(self.Chosen(target))

    def _submit(self, clicked: Offer | None = None) -> None:
        self._clicked = clicked
        self.call_later(self.run_action, "screen.command('start.run')")

    def _show_samples(self) -> None:
        showcase, program = self._showcase, self._view.program
        settings = program.settings if program else {}
        if (showcase, settings) == self._samples_basis:
            return
        self._samples_basis, self._problem = (showcase, settings), ""
        try:
            self._samples = sample_offers(showcase.samples(settings) if showcase else ())
        except BackedgeError as error:
            self._samples, self._problem = [], str(error)
        # Beside someone's own graph they would be clutter; the graphs dialog has them.
        self._examples = [e for e in example_offers() if e.target != program.target] if showcase and program else []
        self._summary.update(styled((showcase.summary if showcase else "", MUTED)))
        self._fill()
        self.select(min(showcase.first_sample, len(self._samples) - 1) if showcase and self._samples else 0)

    def _show_form(self) -> None:
        showcase, graph, has_line = self._showcase, self._view.loaded, self._has_line
        schema = graph.input_schema if graph and not has_line else None
        if (showcase, schema) == self._form_basis:
            return
        self._form_basis = (showcase, schema)
        self._forms = [line_form(showcase.prompt, showcase.from_text)] if showcase and has_line else input_forms(schema)
        self.set_class(showcase is None, "-own")
        draft = self.editor.draft()
        # What was typed before the graph had loaded is text, if the graph turns out to take a line of it.
        if isinstance(draft, str) and self.editor.form is None and len(self._forms) == 1 and self._forms[0].is_line:
            draft = self._forms[0].draft([draft])
        self._edit(draft)

    def _edit(self, value: Any) -> None:
        if not self._body.is_attached:  # The app is closing.
            return
        old, focused = self.editor, self.screen.focused
        had_focus = old.wants_focus or (focused is not None and old in focused.ancestors)
        self.editor = SchemaForm("Input", self._forms, value)
        self._mounting = self._body.mount(self.editor, after=self._subject)
        if had_focus:
            self.screen.set_focus(None)
            self.editor.take_focus()
        old.remove()

    @on(events.Resize)
    def _fill(self) -> None:
        self._summary.display = bool(self._showcase) and (self.size.height >= _ROOMY or not self._samples)
        self._why.display = bool(self._samples or self._waiting) and self.size.height >= 16
        self._list.can_focus = bool(self._offers) and not self._has_line
        self._list.set_rows(lambda: (each.row(partial(self._submit, each)) for each in self._offers))
        if self._list.current is None:
            self._list.move_to(0)
        self._show_choice()

    @on(RowView.CursorMoved)
    def _show_choice(self) -> None:
        is_typing = self._has_line and not self.is_picking
        self._list.cursor_style = "idle" if is_typing else "focused" if self._has_line else ""
        self._list.repaint()
        offer = None if is_typing else self._offer
        # A narrow list cuts a title, so it stands here in full.
        is_cut = offer and not offer.target and offer.title.cell_length + len(offer.badge) + 6 > self.size.width
        title = styled(offer.title, " ") if offer and is_cut else ""
        self._why.update(styled(title, (offer.why if offer else "", MUTED)))
        hint = styled(("↑↓", KEY), " choose  ", ("Tab", KEY), " edit") if self._has_line and offer else None
        trouble = self._failure and ("Choose a graph" if self._failure.choices else "✗ The graph did not load")
        retitle(self, styled(trouble or "Start a run"), hint)

    @on(events.DescendantFocus)
    @on(SchemaForm.FormatChanged)
    def _show_turn(self) -> None:
        view = self._view
        self._next_turn.display = bool(view.line)
        cost = " (drops its question)" if view.waiting else ""
        label = styled(f"Next turn of thread {view.thread_name}", (cost, WARNING))
        if label != self._next_turn.label:
            self._next_turn.label = label
        with self._next_turn.prevent(Toggle.Changed):
            self._next_turn.value = self._continues

    def _show_status(self) -> None:
        view, loading = self._view, self._view.loading
        if loading.state == "failed" and view.loaded is not None:
            cause = one_line(loading.message.strip().rpartition("\n")[2], 400)
            # A stale failure may be that of a host which was restarted, and took the earlier code with it.
            effect = "" if loading.stale else ", so the earlier code and settings are in use"
            text = styled((f"✗ Loading failed{effect}: {cause}", BAD))
        elif loading.state == "loading" and (loading.message or self.switching_to):
            text = styled((one_line(loading.message or f"Loading {display_name(self.switching_to)}…"), WARNING))
        else:
            text = styled((self._problem, BAD))
        self._status.display = bool(text)
        if text != self._status.content:
            self._status.update(text)

    def _show_failure(self) -> None:
        """With no graph there is nothing to start, so the cause takes the whole panel."""
        loading = self._view.loading
        failure = loading if loading.state == "failed" and (self._view.loaded is None or loading.choices) else None
        if failure == self._failure:
            return
        self._failure = failure
        self.set_class(failure is not None, "-failed")
        self._show_choice()
        if failure:
            self._report.set_rows(partial(report_rows, failure, self._choose_graph, self._keys.first("code.reload")))
            self._report.move_to(1 if failure.choices else -1)
        self.take_focus()
