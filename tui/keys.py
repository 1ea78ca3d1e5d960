"""How keys are spelled on screen."""

from collections.abc import Sequence

from textual.keys import key_to_character

_SPELLINGS = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "escape": "Esc",
    "plus": "+",
    "minus": "-",
    "slash": "/",
    "space": "Space",
    "pageup": "PgUp",
    "pagedown": "PgDn",
}


def spell(key: str) -> str:
    *modifiers, name = key.split("+")
    character = key_to_character(name)
    name = _SPELLINGS.get(name) or (character if character and character.isprintable() else name.capitalize())
    return "".join("^" if modifier == "ctrl" else f"{modifier.capitalize()}+" for modifier in modifiers) + name


def spell_all(keys: Sequence[str]) -> str:
    if len(keys) > 2 and all(key.isdigit() for key in keys):
        return f"{keys[0]}…{keys[-1]}"
    return " ".join(map(spell, keys))
