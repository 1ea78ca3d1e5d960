"""A checkbox that shows its state by shape. Textual's own differs only in colour."""

from textual.content import Content
from textual.widgets import Checkbox


class Toggle(Checkbox):
    def __init__(self, label: str = "", value: bool = False) -> None:
        super().__init__(Content(label), value, compact=True)

    @property
    def _button(self) -> Content:
        return Content.styled("[✓]", "bold $text-success") if self.value else Content("[ ]")
