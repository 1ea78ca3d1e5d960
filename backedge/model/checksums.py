"""Checksums of masked secrets, by which a replay can tell that one has changed.

A checksum has two bytes, or one for a short secret, so that very many texts share it. A key that the program was given
in its environment, its config or its context has none, since a replay may be given any other.
"""

import re
from collections.abc import Iterable

import xxhash

from backedge.model.credentials import SHORTEST
from backedge.model.generated import HEX_ID, id_start
from backedge.model.masks import START, mask_for
from backedge.model.secrets import Secrets

_MINTED = re.compile(r"jwt|assertion|sig(nature)?$|credential$", re.IGNORECASE)
"""A program signs these anew for each request."""


def checksums_of(secrets: Iterable[tuple[str, str]], known: Secrets) -> set[str]:
    """Returns a text such as "password#3fa8" for each name and secret that counts."""
    counted = (each for each in secrets if not (known.is_given(each[1]) or _MINTED.search(each[0])))
    return {
        f"{mask_for(name)[len(START) : -1]}#{_checksum(text)}"
        for name, text in counted
        if text and not text.startswith("eyJ")
    }


def checksums_in(data: bytes, known: Secrets, name: str = "") -> set[str]:
    """Returns the checksums of the secrets that some msgpack gives away by itself. `name` is what it stands under."""
    (alone := Secrets()).mask_packed(data, name)
    return checksums_of(alone.recognised, known)


def changed_secrets(old: Iterable[str], new: Iterable[str], made: Iterable[str]) -> list[str]:
    """Returns the names of the new secrets that stand in the place of others. `made` are the new run's own ids.

    One that only one side has proves nothing: a replay is given masks where the recorded run had secrets.
    """
    theirs, ours = (dict(each.rpartition("#")[::-2] for each in side) for side in (old, new))
    if theirs.keys() <= ours.keys() or ours.keys() <= theirs.keys():
        return []
    return sorted({ours[each] for each in ours.keys() - theirs.keys() - {*map(_checksum, made)}})


def _checksum(text: str) -> str:
    """Of an id, only the start counts, which is all that is known of those that a run has made."""
    is_an_id = bool(re.fullmatch(HEX_ID, text))
    digest = xxhash.xxh3_64_hexdigest((id_start(text) if is_an_id else text).encode(errors="replace"))
    return "x" * is_an_id + digest[: 2 if len(text) < SHORTEST else 4]
