"""One editor for every value that a person gives a graph: a form, a line of text, or raw JSON."""

from collections.abc import Sequence
from typing import Any, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.inputs.forms import Field, Form, json_text
from backedge.inputs.validation import MisfitError, parse_json
from backedge.model import ABSENT
from backedge.model.values import to_json
from backedge.model.wording import path_text
from backedge.tui.styles import INFO, MUTED, WARNING, styled
from backedge.tui.widgets.entries import Picker, TextEntry
from backedge.tui.widgets.key_bar import Hint

_KIND_NAMES = {"integer": "whole number", "json": "JSON", "message": "Type a message"}
_LABEL_WIDTH = 22
_ONE_LINE_JSON = 60


class _Page(Vertical):
    """The fields of one form."""

    def __init__(self, form: Form, texts: Sequence[str]) -> None:
        super().__init__()
        self.form = form
        self.entries = [_entry(field, text) for field, text in zip(form.fields, texts, strict=True)]

    @property
    def texts(self) -> list[str]:
        return [entry.text for entry in self.entries]

    def compose(self) -> ComposeResult:
        width = max((len(_label(field)) for field in self.form.fields), default=0)
        for field, entry in zip(self.form.fields, self.entries, strict=True):
            if self.form.is_line:
                yield entry
                continue
            label = Static(_label(field), classes="label")
            label.styles.width = width
            yield Horizontal(label, entry)
            if field.about and field.path:
                about = Static(styled((one_line(field.about), MUTED)), classes="about")
                about.styles.padding = (0, 0, 0, width + 1)
                yield about


class SchemaForm(VerticalScroll, can_focus=False, inherit_bindings=False):
    """Its frame names the format, which is never guessed: to a graph, "false" and false are opposite answers."""

    DEFAULT_CSS = """
    SchemaForm {
        height: auto;
        max-height: 60%;
        border: round $foreground 25%;
        border-title-color: $foreground 80%;
        border-subtitle-color: $foreground 65%;

        &:focus-within { border: round $primary; border-title-color: $text-primary; }
        _Page, Horizontal { height: auto; }
        Horizontal > Picker { width: 1fr; }
        .label { max-width: 45%; text-wrap: nowrap; text-overflow: ellipsis; }
        .about { height: auto; max-height: 2; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+t", "switch_format", "JSON", id="form.json", tooltip="Switch between raw JSON and the form")
    ]

    class FormatChanged(Message):
        pass

    def __init__(self, title: str, forms: Sequence[Form], value: Any = ABSENT, *, defaults: bool = False) -> None:
        """A `value` that no form can hold exactly is shown as JSON. With `defaults`, those are filled in."""
        super().__init__()
        self._heading = title
        self.wants_focus = False
        held = [None if value is ABSENT else form.texts_for(value) for form in forms]
        self._pages = [
            _Page(form, texts or [field.spell(field.default if defaults else ABSENT) for field in form.fields])
            for form, texts in zip(forms, held, strict=True)
        ]
        fitting = next((index for index, texts in enumerate(held) if texts is not None), None)
        self._members = Picker([(form.title, str(index)) for index, form in enumerate(forms)], str(fitting or 0))
        self.as_json = not forms or (value is not ABSENT and fitting is None)
        self._json = TextEntry(_spelled(value) if self.as_json else "", "JSON")
        self._carried = ""
        """What was last put in the JSON entry for the user. Anything else there is their own."""
        self._arrange()

    @property
    def form(self) -> Form | None:
        """The one that is shown, unless it is JSON."""
        return None if self.as_json else self._page.form

    @property
    def text(self) -> str:
        """All that is typed."""
        return "".join([self._json.text] if self.as_json else self._page.texts)

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @property
    def hints(self) -> list[Hint]:
        if not self._pages:
            return [Hint("ctrl+j", "new line")]
        form = self._page.form
        if self.as_json:
            return [Hint("ctrl+t", "as text" if form.is_line else "as a form"), Hint("ctrl+j", "new line")]
        moves = [Hint("tab", "next field")] if len(form.fields) > 1 or len(self._pages) > 1 else []
        picks = len(self._pages) > 1 or any(each.kind == "choice" for each in form.fields)
        return [Hint("ctrl+t", "as JSON"), *moves, *[Hint("right", "choose")] * picks]

    def compose(self) -> ComposeResult:
        yield from (self._members, *self._pages, self._json)

    def read(self) -> Any:
        """Raises BackedgeError, with the focus on the field at fault. What was typed stays."""
        if self.as_json:
            return parse_json(self._json.text)
        try:
            return self._page.form.read(self._page.texts)
        except MisfitError as error:
            for field, entry in zip(self._page.form.fields, self._page.entries, strict=True):
                if error.path[: len(field.path)] == field.path:
                    entry.focus()
            raise

    def clear(self) -> None:
        for entry in self.query(TextEntry):
            entry.clear()

    def draft(self) -> Any:
        """What is typed so far, to carry over into another form."""
        if self.is_blank:
            return ABSENT
        if not self.as_json:
            return self._page.form.draft(self._page.texts)
        try:
            return self.read()
        except BackedgeError:
            return self._json.text

    def on_mount(self) -> None:
        # Its panel may have been hidden meanwhile, and keys must not go into a field that nobody sees.
        self.wants_focus &= all(each.display for each in self.ancestors)
        if self.wants_focus:
            self._focus_first()

    def take_focus(self) -> None:
        """Now, or as soon as it is mounted."""
        self.wants_focus = True
        if self.is_mounted:
            self._focus_first()

    def _focus_first(self) -> None:
        self.wants_focus = False
        if self.as_json:
            self.screen.set_focus(self._json)
        else:
            is_union = len(self._pages) > 1 and not self._page.form.is_line
            self.screen.set_focus(self._members if is_union or not self._page.entries else self._page.entries[0])

    def action_switch_format(self) -> None:
        if not self._pages:
            return
        if not self.as_json and self._json.text in ("", self._carried):
            self._json.text = self._carried = self._as_json_text()
            self._json.move_cursor(self._json.document.end)
        self.as_json = not self.as_json
        self._arrange()
        self.take_focus()
        self.post_message(self.FormatChanged())

    def on_picker_changed(self) -> None:
        self._arrange()
        self.post_message(self.FormatChanged())

    @property
    def _page(self) -> _Page:
        return self._pages[int(self._members.text)]

    def _as_json_text(self) -> str:
        form, texts = self._page.form, self._page.texts
        if form.is_line and self.is_blank:
            return ""
        # Someone who types 42 as text and then asks for JSON means the number.
        return texts[0] if form.is_plain_text else _spelled(form.draft(texts))

    def _arrange(self) -> None:
        form = self.form
        self._json.display = form is None
        self._members.display = form is not None and (len(self._pages) > 1 or not form.fields)
        for page in self._pages:
            page.display = form is not None and page is self._page
        named = ", as JSON" if form is None else ", as text" if form.is_plain_text else ""
        self.border_title = styled(one_line(self._heading), named)
        self._show_value()

    @on(TextEntry.Changed)
    def _show_value(self) -> None:
        form = self.form
        if form and form.is_plain_text and not self.is_blank:
            self.border_subtitle = styled(f"sends {_brief(self._page.texts[0])}")
        elif form is None and not self.is_blank:
            try:
                self.border_subtitle = styled(f"sends {_brief(self.read())}")
            except BackedgeError:
                self.border_subtitle = styled(("not JSON yet", WARNING))
        else:
            starred = form and not form.is_line and any(each.required and each.path for each in form.fields)
            self.border_subtitle = styled("* required") if starred else None


def _entry(field: Field, text: str) -> Picker | TextEntry:
    default = "" if field.default is ABSENT else f"default {_brief(field.default)}"
    if field.kind == "choice":
        options = [(each if isinstance(each, str) else _brief(each), json_text(each)) for each in field.options]
        blank = (
            [] if field.required and not field.nullable else [("null" if field.required else default or "not set", "")]
        )
        return Picker([*blank, *options], text)
    kind = f"{_KIND_NAMES.get(field.kind, field.kind)} {field.outline}".strip()
    hints = [kind, default, "blank for null" * (field.required and field.nullable)]
    return TextEntry(text, field.about if field.about and not field.path else " · ".join(filter(None, hints)))


def _label(field: Field) -> Content:
    name = one_line(path_text(field.path), _LABEL_WIDTH)
    return styled(" ", (name, INFO), ("*", WARNING) if field.required else " ", " ") if name else Content()


def _brief(value: Any) -> str:
    return one_line(json_text(to_json(value)), 30)


def _spelled(value: Any) -> str:
    if value is ABSENT:
        return ""
    return text if len(text := json_text(value)) <= _ONE_LINE_JSON else json_text(value, indent=2)
