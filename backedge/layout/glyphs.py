"""The characters of the drawing, and what each means. All are one column wide in common terminal fonts."""

from enum import Enum
from typing import NamedTuple


class Ink(Enum):
    """The role of a cell, for a front end to colour. Glyphs carry the meaning; ink only adds emphasis."""

    BLANK = "blank"
    EDGE = "edge"
    BACK_EDGE = "back-edge"
    TAKEN = "taken"
    TAKEN_BACK = "taken-back"
    LIT = "lit"
    LIT_BACK = "lit-back"
    OTHER = "other"
    TERMINAL = "terminal"
    IDLE = "idle"
    VISITED = "visited"
    UPCOMING = "upcoming"
    CURRENT = "current"
    RUNNING = "running"
    WAITING = "waiting"
    FAILED = "failed"
    BREAKPOINT = "breakpoint"
    FLAG = "flag"


STATUS = {
    Ink.IDLE: "○",
    Ink.VISITED: "✓",
    Ink.UPCOMING: "»",
    Ink.CURRENT: "◉",
    Ink.RUNNING: "◐",
    Ink.WAITING: "?",
    Ink.FAILED: "✗",
}
BREAKPOINT = "●"
FLAG = "!"
VISITS = "×"
TASKS = "≡"
CLOSED = "⊞"
OPEN = "⊟"
DOT = "·"
CHOICE = "◇"


class Pen(NamedTuple):
    """One weight of line."""

    solid: str
    dashed: str
    """With `solid`: horizontal, then vertical."""
    corners: str
    """Top left, top right, bottom left, bottom right."""
    sockets: str
    """Where it leaves a box, heading up, down, left and right."""


LIGHT = Pen("─│", "╌╎", "╭╮╰╯", "┴┬┤├")
HEAVY = Pen("━┃", "╍╏", "┏┓┗┛", "┸┰┥┝")
DOUBLE = Pen("═║", "═║", "╔╗╚╝", "╨╥╡╞")

# Arrowheads, pointing up, down, left and right.
UNTAKEN_HEADS = "△▽◁▷"
TAKEN_HEADS = "▲▼◀▶"
OTHER_HEADS = "↑↓←→"
SHARED_HEADS = "⇑⇓⇐⇒"

LEGEND: tuple[tuple[str, str], ...] = (
    (STATUS[Ink.IDLE], "not visited"),
    (STATUS[Ink.VISITED], "visited"),
    (STATUS[Ink.CURRENT], "ran in the step shown"),
    (STATUS[Ink.RUNNING], "running"),
    (STATUS[Ink.UPCOMING], "runs next"),
    (STATUS[Ink.WAITING], "waits for an answer"),
    (STATUS[Ink.FAILED], "failed"),
    (f"{VISITS}2", "visits so far"),
    (f"{TASKS}3", "tasks running at once"),
    (BREAKPOINT, "breakpoint"),
    (FLAG, "has a finding"),
    (f"{CLOSED} {OPEN}", "subgraph, closed and open"),
    ("──▷", "edge"),
    ("╌╌▷", "conditional edge"),
    (f"{DOT}{DOT}▶", "edge seen in a run, but not declared"),
    ("══▷", "back-edge"),
    (f"{CHOICE}═▷", "conditional back-edge"),
    ("━━▶", "taken"),
    ("──→", "taken only by the compared path"),
    ("━━⇒", "taken by both paths"),
    ("─│─", "edges cross; they never join"),
)
