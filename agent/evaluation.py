"""`backedge eval`, as the screen asks for it and reads it."""

import json
from collections.abc import Mapping
from typing import Any

from backedge.agent.options import as_flags
from backedge.base.text import plural
from backedge.project.showcase import Evaluation, ScoredInput, Scores, Settings

_ARMS = {"linear": "One pass", "loop": "Plain loop", "graph": "Graph"}
_PASSES = ("correct", "abstained")


def _arguments(settings: Settings) -> list[str]:
    questions = [f"--questions={settings['questions']}"] if settings.get("questions") else []
    return ["eval", "--json", *questions, *as_flags(settings)]


def _read(printed: str) -> Scores:
    card = json.loads(printed)
    summary = [
        f"{_ARMS[arm]:<12}{totals['correct']}/{card['answerable']} correct, {totals['wrong']} wrong, "
        f"{totals['refused']} refused · {totals['abstained']}/{card['unanswerable']} rightly abstained"
        for arm, totals in card["arms"].items()
    ]
    if card["fallbacks"]:
        summary.append(f"The model failed on {plural(card['fallbacks'], 'question')}.")
    return Scores(tuple(summary), tuple(map(_trial, card["questions"])), tuple(_ARMS.values()))


def _trial(row: Mapping[str, Any]) -> ScoredInput:
    result = row["arms"]["graph"]
    passed = result["mark"] in _PASSES
    facts = [
        "" if passed else f"expected {row['expect'] or 'no answer'}",
        f"answered from {result['source']}" if result["source"] else "",
        plural(result["attempts"], "attempt"),
    ]
    by_arm = tuple((each["mark"] in _PASSES, _verdict(each)) for each in (row["arms"][arm] for arm in _ARMS))
    return ScoredInput(
        row["ask"], {"question": row["ask"]}, passed, result["mark"], " · ".join(filter(None, facts)), by_arm
    )


def _verdict(result: Mapping[str, Any]) -> str:
    return f"{result['mark']} ×{result['attempts']}" if result["attempts"] > 1 else str(result["mark"])


EVALUATION = Evaluation(_arguments, _read)
