"""Says which keys run which commands, once the user has remapped them, and spells keys for the screen."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from textual.binding import Binding
from textual.keys import Keys, key_to_character
from textual.widget import Widget

from backedge.errors import BackedgeError
from backedge.tui.commands import Command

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
_NAMED = {key.value for key in Keys if re.fullmatch(r"f\d+", key.value)} | {
    *("left", "right", "up", "down", "home", "end", "pageup", "pagedown"),
    *("enter", "escape", "tab", "space", "backspace", "delete", "insert"),
}
_MODIFIERS = ("alt", "ctrl", "shift")
_SENT_AS = {"ctrl+i": "tab", "ctrl+m": "enter", "ctrl+h": "backspace", "ctrl+left_square_bracket": "escape"}
_DECIDING_KEYS = {"a", "e", "v", "r", "enter"}
_NO_KEY = "none"
"""Textual ignores an empty entry of a keymap."""


class Keymap:
    """The commands by id, in the order in which they are tried, each with the keys that it has now."""

    def __init__(
        self,
        commands: Iterable[Command],
        panel_bindings: Iterable[Binding],
        dialog_keys: Iterable[str],
        chosen: Mapping[str, Sequence[str]],
    ) -> None:
        """A list may not gain one of the `dialog_keys`, which it would take from the dialog that it is in."""
        self._dialog_keys = {*dialog_keys, *_DECIDING_KEYS}
        self._defaults = {each.id: each for each in sorted(commands, key=lambda each: each.rank)}
        self.commands = dict(self._defaults)
        self.panel_bindings = {each.id: each for each in panel_bindings if each.id}
        """What the focused list or graph does. These keep their own keys, which hints name, and may gain others."""
        for id_, keys in chosen.items():
            if id_ not in (ids := [*self.commands, *self.panel_bindings]):
                close = difflib.get_close_matches(id_, ids, 1)
                advice = f"Did you mean {close[0]}?" if close else "The help lists each command's id."
                raise BackedgeError(f"no command is called {id_!r}. {advice}")
            names = tuple(dict.fromkeys(_key_name(key, id_) for key in keys))
            if binding := self.panel_bindings.get(id_):
                self.panel_bindings[id_] = binding.with_key(",".join(dict.fromkeys([binding.key, *names])))
            else:
                self.commands[id_] = replace(self.commands[id_], keys=names)
        for id_ in chosen:
            self._check(self.commands[id_]) if id_ in self.commands else self._check_panel_binding(id_)

    def panel_keys(self, id_: str) -> list[str]:
        return self.panel_bindings[id_].key.split(",")

    def first(self, id_: str) -> str:
        """Spells a command's first key, for a hint."""
        keys = self.commands[id_].keys
        return spell(keys[0]) if keys else f"“{self.commands[id_].label}” in the palette"

    def for_textual(self) -> dict[str, str]:
        """Textual drops every binding of a key that it remaps, so the commands that share one are all listed."""
        listed = {id_ for id_, each in self.commands.items() if each.keys != self._defaults[id_].keys}
        while True:
            touched = {key for id_ in listed for key in (*self._bound(id_), *self.commands[id_].keys)}
            sharing = {id_ for id_ in self.commands if not touched.isdisjoint(self._bound(id_))}
            if sharing <= listed:
                return self._added_to_panels() | {id_: ",".join(self.commands[id_].keys) or _NO_KEY for id_ in listed}
            listed |= sharing

    def _added_to_panels(self) -> dict[str, str]:
        """A list that is moved from a text field binds `field.rows.…`, and must leave letters to the field."""
        added = {}
        for id_ in (id_ for id_ in self.panel_bindings if len(self.panel_keys(id_)) > 1):
            added[id_] = self.panel_bindings[id_].key
            added[f"field.{id_}"] = ",".join(key for key in self.panel_keys(id_) if not _is_text(key))
        return added

    def _bound(self, id_: str) -> list[str]:
        return binding_for(self._defaults[id_]).key.split(",")

    def _check(self, command: Command) -> None:
        default = self._defaults[command.id]
        for key in (key for key in command.keys if key not in default.keys):
            if command.id == "review.open" and key in _DECIDING_KEYS:
                raise BackedgeError(f"review.open cannot be {key!r}, which decides the question that it opens.")
            if key == "ctrl+q":
                raise BackedgeError(f"{command.id} cannot be {key!r}, which always quits.")
            if any(key in self.panel_keys(id_) for id_ in self.panel_bindings):
                raise BackedgeError(f"{command.id} cannot be {key!r}, which the focused panel uses.")
            for other in self.commands.values():
                meets = other is not command and (None in (other.mode, command.mode) or other.mode == command.mode)
                # Commands that share a key by default take turns, and may share another.
                if meets and key in other.keys and set(default.keys).isdisjoint(self._defaults[other.id].keys):
                    raise BackedgeError(
                        f"{key!r} would run both {command.id} and {other.id}. Give {other.id} another key, or []."
                    )

    def _check_panel_binding(self, id_: str) -> None:
        panel = id_.partition(".")[0]
        taken = {other: self.panel_keys(other) for other in self.panel_bindings if other.startswith(f"{panel}.")}
        taken |= {other: list(command.keys) for other, command in self.commands.items()}
        for key in self.panel_keys(id_)[1:]:
            if other := next((other for other, keys in taken.items() if key in keys and other != id_), None):
                advice = f" Give {other} another key, or []." if other in self.commands else ""
                raise BackedgeError(f"{key!r} would run both {id_} and {other}.{advice}")
            if key == "ctrl+q" or (key in self._dialog_keys and panel == "rows"):
                raise BackedgeError(f"{id_} cannot be {key!r}, which dialogs use.")


def binding_for(command: Command) -> Binding:
    keys = ",".join(command.keys) or _NO_KEY
    return Binding(keys, "key", command.label, show=False, id=command.id)


def _is_text(key: str) -> bool:
    return (character := key_to_character(key)) is not None and character.isprintable()


def _key_name(text: str, id_: str) -> str:
    """Gives Textual's name for a key as a person writes it, such as `?`, `F5` or `Ctrl+R`."""
    text = text.strip() or text.replace(" ", "space")
    *modifiers, name = re.split(r"\s*\+\s*(?=.)", text) if len(text) > 1 else [text]
    modifiers = sorted({modifier.lower() for modifier in modifiers})
    if len(name) != 1:
        name = {"esc": "escape", "pgup": "pageup", "pgdn": "pagedown"}.get(name.lower(), name.lower())
    elif name.isalpha() and modifiers:
        modifiers, name = ([], name.upper()) if modifiers == ["shift"] else (modifiers, name.lower())
    character = name if len(name) == 1 else key_to_character(name) or ""
    if not set(modifiers) <= set(_MODIFIERS) or not (name in _NAMED or (character.strip() and character.isprintable())):
        raise BackedgeError(f'{id_}: {text!r} is not a key. Write one such as "s", "?", "f5" or "ctrl+r".')
    if name not in _NAMED:
        name = "comma" if character == "," else next(iter(Binding.make_bindings([(character, "")]))).key
    if (key := "+".join([*modifiers, name])) in _SENT_AS:
        raise BackedgeError(f"{id_}: terminals send {text!r} as {_SENT_AS[key]}. Choose another key.")
    return key


def spell(key: str) -> str:
    *modifiers, name = key.split("+")
    character = key_to_character(name)
    name = _SPELLINGS.get(name) or (character if character and character.isprintable() else name.capitalize())
    return "".join("^" if modifier == "ctrl" else f"{modifier.capitalize()}+" for modifier in modifiers) + name


def spell_all(keys: Sequence[str]) -> str:
    if len(keys) > 2 and "".join(keys) in "1234567890":
        return f"{keys[0]}…{keys[-1]}"
    return " ".join(map(spell, keys))


def usable_key(command: Command, focused: Widget | None) -> str | None:
    """Gives a command's first key that works now. While a text field has the focus, letters are text."""
    free = (key for key in command.keys if not (focused and focused.check_consume_key(key, key_to_character(key))))
    return next(free, None)
