"""Checksums of masked secrets, by which a replay can tell that one has changed.

That of a long secret has two bytes. Even that would confirm a guess at a short one, whose checksum is therefore salted,
and means nothing without the salt, which no recording holds. A key that the program was given in its environment, its
config or its context has none, since a replay may be given any other.
"""

import re
from collections.abc import Iterable

from backedge.base.generated import HEX_ID, id_start
from backedge.base.paths import digest, salt
from backedge.model.masks import START, mask_for
from backedge.model.secrets import Secrets

_UNGUESSABLE = 24
"""A secret of so many characters is taken to be random."""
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

    One that only one side has proves nothing: a replay is given masks where the recorded run had secrets. Nor does
    one that was salted on another machine.
    """
    theirs, ours = (dict(each.rpartition("#")[::-2] for each in side) for side in (old, new))
    if foreign := [each for each in theirs if "." in each and not each.startswith(_salt_id(salt()))]:
        theirs = {each: name for each, name in theirs.items() if each not in foreign}
    if theirs.keys() <= ours.keys() or ours.keys() <= theirs.keys():
        return []
    return sorted({ours[each] for each in ours.keys() - theirs.keys() - {*map(_checksum, made)}})


def _checksum(text: str) -> str:
    """Of an id, only the start counts, which is all that is known of those that a run has made."""
    if re.fullmatch(HEX_ID, text):
        text = id_start(text)
    if len(text) >= _UNGUESSABLE:
        return digest(text)[:4]
    return _salt_id(own := salt()) + digest(own + text)


def _salt_id(own: str) -> str:
    return f"{digest(own)[:6]}."
