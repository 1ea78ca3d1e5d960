"""A model's reply as rendered Markdown. Tags stay text, and links show their address."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.style import Style
from rich.text import Text
from rich.theme import Theme
from textual.content import Content

from backedge.base.text import printable
from backedge.tui.styles import ACCENT, INFO, MUTED, styled

_COLOURS = {"blue": INFO, "magenta": ACCENT, "white": MUTED}
"""The screen's own colour for each that `_THEME` names."""
_THEME = {
    **{f"markdown.h{level}": "bold blue" for level in range(1, 7)},
    **dict.fromkeys(("markdown.code", "markdown.code_block"), "magenta"),
    **dict.fromkeys(("markdown.item.bullet", "markdown.item.number", "markdown.link"), "blue"),
    **dict.fromkeys(("markdown.block_quote", "markdown.hr", "markdown.link_url", "markdown.table.border"), "white"),
    "markdown.table.header": "bold",
}
_QUOTE_BARS = {"▌ ": "│ "}
"""Rich's bar would pass for the cursor."""
_CONSOLE = Console(theme=Theme(_THEME), color_system=None, legacy_windows=False)
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["image", "reference"])


class _LeftHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield self.text


class _PlainCode(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield Text(self.text.plain.rstrip(), "markdown.code_block", overflow="fold")


class _Reply(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "heading_open": _LeftHeading,
        "fence": _PlainCode,
        "code_block": _PlainCode,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":  # In a chat, a line ends where its writer ended it.
                token.type = "hardbreak"


@lru_cache(maxsize=256)
def markdown_lines(text: str, width: int) -> list[Content]:
    options = _CONSOLE.options.update(width=max(width, 8), height=None)
    rendered = _CONSOLE.render_lines(_Reply(printable(text).expandtabs(4)), options, pad=False)
    lines = [
        styled(*((_QUOTE_BARS.get(each.text, each.text), _look(each.style)) for each in line)).rstrip()
        for line in rendered
    ]
    spaced = [line for before, line in pairwise([Content(), *lines]) if line or before]
    return (spaced if spaced and spaced[-1] else spaced[:-1]) or styled(text).wrap(max(width, 8))


def _look(style: Style | None) -> str:
    if style is None:
        return ""
    words = [name for name in ("bold", "italic", "strike", "underline") if getattr(style, name)]
    return " ".join([*words, _COLOURS.get(style.color.name, "") if style.color else ""]).strip()
