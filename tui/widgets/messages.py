"""Chat messages as text for a row."""

from textual.content import Content

from backedge.model import Message, ToolCall
from backedge.text import one_line
from backedge.tui.ink import ACCENT, BAD, GOOD, INFO, MUTED, WARNING, Piece, cut, ink

MESSAGE_LINES = 14
_ROLE_STYLES = {"human": INFO, "ai": GOOD, "system": MUTED, "tool": WARNING}


def message_text(message: Message, mark: Piece = "") -> Content:
    """Who speaks, and under that what they say."""
    speaker = one_line(f"{message.role} · {message.name}" if message.name else message.role, 60)
    heading = ink(
        (speaker, f"bold {_ROLE_STYLES.get(message.role, INFO)}"), (" ✗ error" if message.failed else "", BAD), mark
    )
    return ink(heading, "\n", cut(message.text)) if message.text else heading


def call_text(call: ToolCall) -> Content:
    if call.problem:
        name = (f"✗ invalid call {one_line(call.name, 60)}", f"bold {BAD}")
        return ink(name, " ", cut(call.args), "\n", (one_line(call.problem, 300), BAD))
    return ink(("→ ", ACCENT), (one_line(call.name, 60), f"bold {ACCENT}"), " ", cut(call.args))
