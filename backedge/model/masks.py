"""The masks that stand in place of secrets, and what must not be done with a value that holds one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Final

from backedge.errors import BackedgeError
from backedge.model.values import MAX_DEPTH, STAND_IN, Object, Value, map_items, parts

MASKED_KEY: Final = "backedge_masked"
"""The entry in a checkpoint's metadata that marks a thread whose values were masked for an export."""
START: Final = "<masked: "

_MASK = re.compile(r"<masked: ([\w.\[\]-]{1,80})>")


def mask_for(name: str) -> str:
    return START + re.sub(r"[^\w.\[\]-]", "_", name)[-80:] + ">"


def masks_in(data: bytes) -> set[str]:
    """Returns the names of the masks that stand in some bytes."""
    return set(_MASK.findall(data.decode(errors="replace"))) if START.encode() in data else set()


def holds_mask(value: Value) -> bool:
    """Two values that hold a mask may look the same, and differ under it."""
    if isinstance(value, str):
        return START in value
    held = parts(value) or []
    return any(map(holds_mask, held.values()) if isinstance(held, dict) else map_items(holds_mask, held))


def with_masks_alike(text: str) -> str:
    """One secret may be known under two names, in two environments."""
    return _MASK.sub("<masked>", text)


def masked_like(masked: Value, clear: Value, found: list[tuple[str, str]] | None = None, depth: int = 0) -> Value:
    """Masks each word of `clear` that is masked in the same place of its twin. `found` gains their names and texts.

    A run need not recognise what an earlier one did: the call that showed it to be a secret may not be made again.
    """
    if isinstance(masked, str) and isinstance(clear, str) and "<masked" in masked:
        pieces = re.split(r"<masked(?:: ([\w.\[\]-]{1,80}))?>", masked)
        if match := re.fullmatch(r"(<masked[^>]*>|\S{8,}?)".join(map(re.escape, pieces[::2])), clear):
            if found is not None:
                found += zip(pieces[1::2], match.groups(), strict=True)
            return masked
    if depth >= MAX_DEPTH or type(masked) is not type(clear) or not (theirs := parts(masked)):
        return clear
    if isinstance(clear, Object):
        return replace(clear, fields=masked_like(theirs, clear.fields, found, depth + 1))
    twins: Any = theirs if isinstance(theirs, dict) else dict(enumerate(theirs))
    items = {key: masked_like(twins.get(key), item, found, depth + 1) for key, item in _items(clear)}
    return items if isinstance(clear, dict) else [*items.values()]


def unmasked(value: Value, secrets: Mapping[str, str]) -> Value:
    """Puts the secrets with these names back into plain data."""
    if isinstance(value, str):
        return _MASK.sub(lambda found: secrets.get(found[1], found[0]), value)
    if isinstance(value, dict):
        return {key: unmasked(item, secrets) for key, item in value.items()}
    return [unmasked(item, secrets) for item in value] if isinstance(value, list) else value


def _items(container: Any) -> Iterator[tuple[Any, Value]]:
    return iter(container.items()) if isinstance(container, dict) else enumerate(container)


def refuse_masked_thread(metadata: Mapping[str, Any]) -> None:
    if names := metadata.get(MASKED_KEY):
        raise BackedgeError(
            f"This thread was exported with its secrets masked ({names}), so it can be read but not run. "
            "Export it again with --keep-secrets, or start a new thread."
        )


def refuse_mask(value: Value, _depth: int = 0) -> None:
    """A value that a person edited from the screen may hold a mask where the secret was."""
    if isinstance(value, str) and (found := _MASK.search(value)):
        raise BackedgeError(f"{found[0]} stands for a secret, and is not its value. Put a real value in its place.")
    held = value if isinstance(value, tuple) else parts(value)
    if held and _depth < MAX_DEPTH and not (isinstance(value, Object) and value.name == STAND_IN):
        for part in held.values() if isinstance(held, dict) else held:
            refuse_mask(part, _depth + 1)
