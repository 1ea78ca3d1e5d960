"""The overview's rows of problems, and of what sets the bad threads apart."""

from collections.abc import Callable, Iterator
from functools import partial

from backedge.base.text import one_line, plural
from backedge.index.contrast import Trait
from backedge.index.wording import problem_title
from backedge.service.overview import Sheet
from backedge.tui.styles import BAD, GOOD, INFO, MUTED, STRONG, WARNING, styled
from backedge.tui.widgets.rows import Row, note, paged


def problem_rows(sheet: Sheet, choose: Callable[[Trait, str], object]) -> Iterator[Row]:
    """`choose` is given a row's trait, and the words for it."""
    return paged(_rows(sheet, choose))


def _rows(sheet: Sheet, choose: Callable[[Trait, str], object]) -> Iterator[Row]:
    report = sheet.report
    if not report.problems and report.threads:
        yield note(f"No failure, tool error or finding in {plural(report.threads, 'thread')}.")
    digits = len(f"{report.threads:,}")
    failures = [each for each in report.problems if each.example.kind == "failure"]
    others = report.threads - report.bad
    rows = []
    for group in report.problems:
        title, trait = problem_title(group), ("problem", *group.example.key)
        glyph = ("! ", WARNING) if group.example.code else ("✗ ", BAD)
        text = styled(glyph, (title, STRONG), " ", one_line(group.text))
        bad = f" {group.bad:>{digits},} bad" if sheet.bad else ""
        counts = styled((f"{group.threads:>{digits},}", INFO), (bad, MUTED))
        rows.append(
            Row(text, trait, lines=2, hang=2, aside=counts, action=partial(choose, trait, f"{title} {group.text}"))
        )
    yield from rows[: len(failures)]
    for each in report.contrast:
        text = styled(("≠ ", INFO), one_line(each.what))
        sides = styled((f"{each.bad:,}/{report.bad:,}", BAD), (" vs ", MUTED), (f"{each.good:,}/{others:,}", GOOD))
        action = partial(choose, each.trait, each.what)
        yield Row(text, ("≠", each.trait), lines=2, hang=2, aside=sides, action=action)
    yield from rows[len(failures) :]
