"""The colours of the graph panel, all taken from the theme."""

from collections.abc import Iterator

from backedge.layout.faces import Span
from backedge.layout.glyphs import STATUS, Ink

COMPONENT_CLASSES = {
    *(f"graph--{ink.value}" for ink in Ink),
    *(f"graph--{status.value}-fill" for status in STATUS),
    "graph--cursor",
}

CSS = """
GraphPanel {
    background: $background;
    color: $foreground;
    scrollbar-size: 1 1;

    & > .graph--edge { color: $foreground 45%; }
    & > .graph--back-edge { color: $text-accent 60%; }
    & > .graph--taken { color: $text-primary; }
    & > .graph--taken-back { color: $text-accent; }
    & > .graph--lit { color: $text-success; text-style: bold; }
    & > .graph--lit-back { color: $text-accent; background: $accent 30%; text-style: bold; }
    & > .graph--other { color: $text-error; }

    & > .graph--terminal { color: $foreground 65%; }
    & > .graph--idle { color: $foreground 65%; }
    & > .graph--visited { color: $text-primary; }
    & > .graph--upcoming { color: $foreground; text-style: bold; }
    & > .graph--current { color: $text-success; text-style: bold; }
    & > .graph--running { color: $text-success; text-style: bold; }
    & > .graph--waiting { color: $text-warning; text-style: bold; }
    & > .graph--failed { color: $text-error; text-style: bold; }
    & > .graph--breakpoint { color: $text-error; }
    & > .graph--flag { color: $text-warning; text-style: bold; }

    & > .graph--idle-fill { background: $foreground 8%; }
    & > .graph--visited-fill { background: $primary 15%; }
    & > .graph--upcoming-fill { background: $foreground 14%; }
    & > .graph--current-fill { background: $success 25%; }
    & > .graph--running-fill { background: $success 25%; }
    & > .graph--waiting-fill { background: $warning 25%; }
    & > .graph--failed-fill { background: $error 25%; }

    & > .graph--cursor { text-style: underline; }
    &:focus > .graph--cursor { text-style: reverse; }
}
"""


def component_classes(span: Span) -> Iterator[str]:
    """The classes whose styles add up to that of a span."""
    yield f"graph--{span.ink.value}"
    if span.fill:
        yield f"graph--{span.fill.value}-fill"
    if span.cursor:
        yield "graph--cursor"
