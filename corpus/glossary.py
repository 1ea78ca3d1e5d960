"""A glossary maps the words that readers use to the words that the documents use."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from backedge.corpus.terms import terms
from backedge.errors import BackedgeError
from backedge.project.files import read_json

Glossary = Mapping[str, Sequence[str]]
"""Each phrase has one or more replacements, any of which may stand for it."""


def load_glossary(path: Path) -> Glossary:
    entries = read_json(path, unique_keys=True)
    if not isinstance(entries, dict):
        raise BackedgeError(f'{path} must hold one JSON object, such as {{"orange": "amber"}}.')
    glossary = {}
    for phrase, value in entries.items():
        if phrase.startswith("_"):
            continue
        replacements = value if isinstance(value, list) else [value]
        if not all(isinstance(each, str) for each in replacements):
            raise BackedgeError(f"{path}: the entry {phrase!r} must map to a string, or to a list of strings.")
        # A stop word can stand for nothing alone, so a list that holds one is a single phrase, given word by word.
        glossary[phrase] = replacements if all(map(terms, replacements)) else [" ".join(replacements)]
        if not terms(phrase) or not terms(" ".join(replacements)):
            raise BackedgeError(f"{path}: the entry {phrase!r} needs a word other than a stop word on each side.")
    return glossary
