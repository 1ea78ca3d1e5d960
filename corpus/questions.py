"""Questions with the source that should answer each."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from backedge.corpus.files import source_name, tidy
from backedge.errors import BackedgeError
from backedge.project.files import read_json


@dataclass(frozen=True)
class Question:
    id: str
    ask: str
    expect: str | None
    """The file that holds the answer, or None where the agent should abstain."""
    why: str = ""


def load_questions(path: Path) -> list[Question]:
    data = read_json(path, unique_keys=True)
    entries = data.get("questions") if isinstance(data, dict) else data
    if not isinstance(entries, list) or not entries:
        raise BackedgeError(f'{path} must hold {{"questions": [...]}} with at least one question.')
    questions = [_parse(entry, number, path) for number, entry in enumerate(entries, 1)]
    name, times = Counter(question.id for question in questions).most_common(1)[0]
    if times > 1:
        raise BackedgeError(f"{path}: {times} questions have the id {name}. Give each its own.")
    return questions


def _parse(entry: object, number: int, path: Path) -> Question:
    if not isinstance(entry, dict):
        raise BackedgeError(f'{path}: question {number} must be an object with "id", "ask" and "expect".')
    name, ask, why = str(number if entry.get("id") is None else entry["id"]), entry.get("ask"), entry.get("why") or ""
    # A forgotten "expect" must not pass for a question that has no answer.
    expect = entry.get("expect", "")
    if not isinstance(ask, str) or not ask.strip():
        raise BackedgeError(f'{path}: question {name} needs "ask", the text of the question.')
    if expect is not None and not (isinstance(expect, str) and expect.strip()):
        raise BackedgeError(f'{path}: question {name} needs "expect": a file name, or null if nothing answers it.')
    if not isinstance(why, str):
        raise BackedgeError(f'{path}: "why" must be text in question {name}.')
    return Question(name.strip(), tidy(ask).strip(), expect and source_name(tidy(expect).strip()), why)
