"""A glossary maps the words that readers use to the words that the documents use."""

from collections.abc import Mapping
from pathlib import Path

from backedge.corpus.files import read_json
from backedge.corpus.terms import terms
from backedge.errors import BackedgeError

Glossary = Mapping[str, str]


def load_glossary(path: Path) -> Glossary:
    entries = read_json(path)
    if not isinstance(entries, dict):
        raise BackedgeError(f'{path} must hold one JSON object, such as {{"orange": "amber"}}.')
    for phrase, replacement in entries.items():
        if not isinstance(replacement, str):
            raise BackedgeError(f"{path}: the entry {phrase!r} must map to a string of the documents' words.")
        if not terms(phrase) or not terms(replacement):
            raise BackedgeError(f"{path}: the entry {phrase!r} needs a word other than a stop word on each side.")
    return entries
