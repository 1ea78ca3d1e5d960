"""The light and dark themes. The accent is the back-edge's colour."""

from textual.theme import Theme

from backedge.base.paths import home

DARK = Theme(
    name="backedge-dark",
    primary="#5fa8f5",
    secondary="#56c2c0",
    accent="#c792ea",
    success="#62c687",
    warning="#e8b454",
    error="#f0707a",
    foreground="#d8dee9",
    background="#12151c",
    surface="#191d27",
    panel="#222836",
)

LIGHT = Theme(
    name="backedge-light",
    primary="#1f6fd0",
    secondary="#12807e",
    accent="#9240d0",
    success="#1c9150",
    warning="#c27a00",
    error="#d62f3f",
    foreground="#1f2530",
    background="#fcfcfa",
    surface="#f3f4f4",
    panel="#e4e8ee",
    dark=False,
)

_CHOICE_FILE = "theme"


def remembered_theme() -> Theme:
    try:
        return LIGHT if (home() / _CHOICE_FILE).read_bytes().strip() == LIGHT.name.encode() else DARK
    except OSError:
        return DARK


def remember_theme(theme: Theme) -> None:
    home().mkdir(mode=0o700, parents=True, exist_ok=True)
    (home() / _CHOICE_FILE).write_text(f"{theme.name}\n")
