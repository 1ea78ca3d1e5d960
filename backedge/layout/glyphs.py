"""The characters of the drawing, and what each means. All are one column wide in common terminal fonts."""

from enum import Enum


class Role(Enum):
    """What a cell is part of, for a front end to colour. Glyphs carry the meaning; colour only adds emphasis."""

    BLANK = "blank"
    EDGE = "edge"
    BACK_EDGE = "back-edge"
    TAKEN = "taken"
    TAKEN_BACK = "taken-back"
    LIT = "lit"
    LIT_BACK = "lit-back"
    PULSE = "pulse"
    OTHER = "other"
    LABEL = "label"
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
    Role.IDLE: "○",
    Role.VISITED: "✓",
    Role.UPCOMING: "»",
    Role.CURRENT: "◉",
    Role.RUNNING: "◐",
    Role.WAITING: "?",
    Role.FAILED: "✗",
}
BREAKPOINT = "●"
FLAG = "!"
VISITS = "×"
HOOKS = "◇"
TASKS = "≡"
CLOSED = "⊞"
OPEN = "⊟"
RETURN = "↺"
PULSE = "●"

_LINES = " ╶╺╴─╼╸╾━╷╭┍╮┬┮┑┭┯╻┎┏┒┰┲┓┱┳╵╰┕╯┴┶┙┵┷│├┝┤┼┾┥┽┿╽┟┢┧╁╆┪╅╈╹┖┗┚┸┺┛┹┻╿┞┡┦╀╄┩╃╇┃┠┣┨╂╊┫╉╋"


def line(up: int, down: int, left: int, right: int) -> str:
    """The character with these arms, each absent (0), light (1) or heavy (2)."""
    return _LINES[27 * up + 9 * down + 3 * left + right]


DASHED = str.maketrans("─│", "╌╎")
DOTTED = str.maketrans("─│━┃", "┈┊┉┋")
DOUBLE = str.maketrans("─│╭╮╰╯", "═║╔╗╚╝")

# Arrowheads, pointing up, down, left and right.
UNTAKEN_HEADS = "△▽◁▷"
TAKEN_HEADS = "▲▼◀▶"
OTHER_HEADS = "↑↓←→"
SHARED_HEADS = "⇑⇓⇐⇒"

LEGEND: tuple[tuple[str, str], ...] = (
    (STATUS[Role.IDLE], "not visited"),
    (STATUS[Role.VISITED], "visited"),
    (STATUS[Role.CURRENT], "ran in the step shown"),
    (STATUS[Role.RUNNING], "running"),
    (STATUS[Role.UPCOMING], "runs next"),
    (STATUS[Role.WAITING], "waits for an answer"),
    (STATUS[Role.FAILED], "failed"),
    (f"{VISITS}2", "visits so far"),
    (f"{TASKS}3", "tasks side by side"),
    (BREAKPOINT, "breakpoint"),
    (FLAG, "has a finding"),
    (f"{CLOSED} {OPEN}", "subgraph, closed and open"),
    (f"{HOOKS}4", "middleware, folded into the node that it wraps"),
    ("──▷", "edge"),
    ("╌╌▷", "conditional edge"),
    ("━━▶", "taken"),
    ("┉┉▶", "taken, but not declared"),
    (f"{RETURN} 2", "back-edge, and the times taken"),
    ("══→", "taken only by the compared path"),
    ("━━⇒", "taken by both paths"),
    ("─│─", "edges cross without joining"),
)
