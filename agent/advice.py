"""Tells someone who was refused what the documents lack, and what to try next."""

from collections.abc import Sequence
from dataclasses import dataclass

from backedge.agent.state import Grade
from backedge.corpus.vocabulary import Vocabulary
from backedge.text import one_line, plural

_MOST_WORDS = 5


@dataclass(frozen=True)
class Adviser:
    vocabulary: Vocabulary
    by_meaning: bool
    skipped: int

    def __call__(self, grade: Grade) -> str:
        absent = [word for word in grade["missing"] if not self.vocabulary.holds(word)]
        if not grade["missing"] and not grade["matched"]:
            advice = ["Name the thing that you are asking about."]
        elif absent:
            advice = [
                f"The documents never use {_listed(absent)}.",
                "If they have other words for that, ask in those, or add them to a --glossary.",
            ]
        elif grade["missing"]:
            advice = [
                f"The documents use {_listed(grade['missing'], 'and')}, but not in the passages that matched best.",
                "Ask about one thing at a time, or raise --top-k.",
            ]
        else:
            advice = ["The words are there, but the passages seem to be about something else. Say more."]
        if grade["missing"] and not self.by_meaning:
            advice.append("--semantic also searches by meaning.")
        if self.skipped:
            advice.append(f"The answer may be in what was skipped ({plural(self.skipped, 'file')}).")
        return " ".join(advice)


def _listed(words: Sequence[str], conjunction: str = "or") -> str:
    *others, last = [f"“{one_line(word, 40)}”" for word in words[:_MOST_WORDS]]
    return f"{', '.join(others)} {conjunction} {last}" if others else last
