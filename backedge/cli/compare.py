"""`backedge compare`."""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest

import click

from backedge.base.text import ELLIPSIS, one_line, plural
from backedge.cli.completion import threads_or_files
from backedge.cli.filters import check_option
from backedge.cli.options import db_option, price_option, python_option
from backedge.cli.output import json_option, say, say_json
from backedge.cli.survey_text import table
from backedge.history.prices import Prices
from backedge.index.pairs import Outcome, Pair, Pairs, Verdict
from backedge.index.summary import Criteria
from backedge.model.values import json_text, shared_start
from backedge.model.wording import dollars, time_taken
from backedge.service import comparing
from backedge.service.survey_shapes import pairs_json

_WIDTH = 100
_CONTEXT = 30
"""How much is shown before the place where two long texts part."""
_MOST_KEYS = 3
_MARKS: dict[Verdict, str] = {"same": "=", "changed": "~", "added": "+", "removed": "-", "fixed": "✓", "broke": "✗"}
"""In the order of printing, so that what matters most is nearest to the totals."""


@click.command()
@click.argument("before", shell_complete=threads_or_files)
@click.argument("after", shell_complete=threads_or_files)
@check_option
@db_option
@python_option
@price_option
@json_option
def compare(
    before: str, after: str, check: str | None, db: str | None, python: str | None, prices: Prices, as_json: bool
) -> None:
    """Pair the threads of two recordings by their input, and say what changed.

    BEFORE and AFTER are databases, such as files from `record --out`, or THREADs. It exits with 1 only if a check that
    passed now fails.
    """
    compared = comparing.compare(before, after, db, check=check, python=python, criteria=Criteria(prices))
    say_json(*pairs_json(compared)) if as_json else say(pairs_text(compared))
    sys.exit(int(compared.verdicts["broke"] > 0))


def pairs_text(compared: Pairs, *, worst_first: bool = False) -> str:
    """A terminal shows the end of a long text, and a page its start. So the totals may come last or first."""
    pairs = sorted(compared.pairs, key=lambda pair: list(_MARKS).index(pair.verdict), reverse=worst_first)
    parts = ["\n".join(line for pair in pairs for line in _pair_lines(pair)), "\n".join(_total_lines(compared))]
    return "\n\n".join(reversed(parts) if worst_first else parts)


def _pair_lines(pair: Pair) -> Iterator[str]:
    sides = [side for side in (pair.before, pair.after) if side]
    yield f"{_MARKS[pair.verdict]} {pair.verdict:<7}  {one_line(pair.input, _WIDTH)}"
    answers = [side.answer or f"({side.summary.status}, with no answer)" for side in sides]
    rows = [("answer", answers), ("route", [" → ".join(side.route) for side in sides])]
    if "tool calls" in pair.changes:  # Parallel tools end in any order.
        rows.append(("tools", [", ".join(side.tools) or "none" for side in sides]))
    if pair.changes and "answer" not in pair.changes:
        rows += _other_differences(*sides, keys=pair.changed_keys)
    for name, texts in rows:
        if len(set(texts)) > 1:
            yield from (f"    {label:<6} {sign} {text}" for label, sign, text in _differing(name, texts))
        elif name == "answer":
            yield f"    {name:<6}   {one_line(texts[0], _WIDTH)}"
        elif name == "tools":
            yield f"    {name:<6}   the same, with other arguments"
    yield f"    {' · '.join(_figures(sides))}"


def _other_differences(old: Outcome, new: Outcome, *, keys: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields the first of the earlier answers that differs, and the first few of the keys."""
    turns = enumerate(zip_longest(old.earlier_answers, new.earlier_answers, fillvalue=""), 1)
    yield from islice(((f"run {number}", list(both)) for number, both in turns if both[0] != both[1]), 1)
    for key in keys[:_MOST_KEYS]:
        yield (
            "wrote",
            [f"{key} = {json_text(own[key])}" if key in own else f"no {key}" for own in (old.written, new.written)],
        )


def _differing(name: str, texts: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Long texts are shown from just before they part."""
    shared = shared_start(*texts)
    start = shared - _CONTEXT if shared > _WIDTH - _CONTEXT else 0
    for label, sign, text in zip_longest([name], "-+", texts, fillvalue=""):
        yield label, sign, one_line(ELLIPSIS * bool(start) + text[start:], _WIDTH)


def _figures(sides: Sequence[Outcome]) -> Iterator[str]:
    def moved(values: Sequence[str]) -> str:
        return " → ".join(dict.fromkeys(each or "?" for each in values))

    summaries = [side.summary for side in sides]
    if any(each.status != "finished" for each in summaries):
        yield moved([each.status for each in summaries])
    if sides[0].score is not None:
        yield f"score {moved([f'{side.score:g}' for side in sides])}"
    yield f"{moved([f'{each.steps:,}' for each in summaries])} step{'s' * (summaries[-1].steps != 1)}"
    if any(each.cost is not None for each in summaries):
        yield moved([dollars(each.cost) for each in summaries])
    yield moved([one_line(each.id, 40) for each in summaries])


def _total_lines(compared: Pairs) -> Iterator[str]:
    verdicts, (before, after) = compared.verdicts, compared.totals
    counts = ", ".join(f"{verdicts[each]:,} {each}" for each in reversed(_MARKS) if verdicts[each])
    yield f"{plural(len(compared.pairs), 'input')}: {counts}."
    if not compared.paired:
        yield "No input is in both, so nothing was compared."
        return
    columns = {"passed": "{:,}".format, "failed": "{:,}".format, "errors": "{:,}".format, "steps": "{:,}".format}
    formats = {**columns, "tokens": "{:,}".format, "cost": dollars, "seconds": time_taken}
    shown = {name: show for name, show in formats.items() if {vars(before)[name], vars(after)[name]} != {None}}
    rows = [
        [title, *("" if (value := vars(total)[name]) is None else show(value) for name, show in shown.items())]
        for title, total in (("before", before), ("after", after))
    ]
    titles = {"passed": "passed the check", "failed": "failed runs", "seconds": "time"}
    yield from table([plural(len(compared.paired), "pair"), *(titles.get(name, name) for name in shown)], rows)
