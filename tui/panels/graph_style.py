"""The colours of the graph panel, all taken from the theme."""

from backedge.layout.glyphs import STATUS, Ink


def ink_class(ink: Ink) -> str:
    return f"graph--{ink.value}"


def fill_class(status: Ink) -> str:
    return f"graph--{status.value}-fill"


CURSOR_CLASS = "graph--cursor"
COMPONENT_CLASSES = {*map(ink_class, Ink), *map(fill_class, STATUS), CURSOR_CLASS}

CSS = """
GraphPanel {
    background: $background;
    color: $foreground;
    scrollbar-size: 1 1;

    & > .graph--edge { color: $foreground 45%; }
    & > .graph--back-edge { color: $text-accent 45%; }
    & > .graph--label { color: $foreground 60%; text-style: italic; }
    &:light > .graph--edge { color: $foreground 55%; }
    &:light > .graph--back-edge { color: $text-accent 60%; }
    &:light > .graph--label { color: $foreground 70%; }
    & > .graph--taken { color: $text-primary; }
    & > .graph--taken-back { color: $text-accent 75%; }
    & > .graph--lit { color: $text-success; text-style: bold; }
    & > .graph--lit-back { color: $text-accent; text-style: bold; }
    & > .graph--pulse { color: $foreground; text-style: bold; }
    & > .graph--other { color: $foreground; text-style: bold; }

    & > .graph--terminal { color: $foreground 65%; }
    & > .graph--idle { color: $foreground 75%; }
    & > .graph--visited { color: $text-primary; }
    & > .graph--upcoming { color: $foreground; text-style: bold; }
    & > .graph--current { color: $text-success; text-style: bold; }
    & > .graph--running { color: $text-success; text-style: bold; }
    & > .graph--waiting { color: $text-warning; text-style: bold; }
    & > .graph--failed { color: $text-error; text-style: bold; }
    & > .graph--breakpoint { color: $text-error; }
    & > .graph--flag { color: $text-warning; text-style: bold; }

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
