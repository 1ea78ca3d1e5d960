"""The rows of the start view: inputs and graphs to pick, and the report on a graph that did not load."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from textual.content import Content

from backedge.catalogue import CATALOGUE
from backedge.model import ABSENT
from backedge.model.values import fingerprint
from backedge.model.wording import headline
from backedge.showcase import Sample
from backedge.targets import EXAMPLE, display_name, showcase_of
from backedge.text import one_line
from backedge.tui.ink import BAD, FAINT, INFO, KEY, MUTED, NAME, STRONG, ink
from backedge.tui.state.view import Loading
from backedge.tui.widgets.rows import Row

_REPORT_LINES = 20
_FRAME = re.compile(r'\s*File "(?P<path>.+)", line (?P<line>\d+)(?P<rest>.*)')


@dataclass(frozen=True, eq=False)
class Offer:
    """An input to run, or a graph to switch to."""

    tag: str
    title: Content
    why: str = ""
    input: Any = ABSENT
    target: str = ""

    @property
    def key(self) -> Hashable:
        return (self.tag, self.target, fingerprint(self.input))

    def row(self, action: Callable[[], object], *, with_why: bool) -> Row:
        beside = bool(self.target) and not with_why
        why = f"  {self.why}" if beside else f"\n{self.why}" if with_why and self.why else ""
        text = ink((f"{self.tag} ", FAINT), self.title, (why, MUTED))
        return Row(text, key=self.key, lines=1 if beside else 4, hang=len(self.tag) + 1, action=action)


def sample_offers(samples: Sequence[Sample]) -> list[Offer]:
    return [Offer(str(n), ink(one_line(each.title)), each.why, each.input) for n, each in enumerate(samples, 1)]


def recent_offers(inputs: Sequence[Any]) -> list[Offer]:
    return [Offer("recent", ink(headline(each, 160)), input=each) for each in inputs]


def example_offers() -> list[Offer]:
    showcases = {name: showcase_of(EXAMPLE + name) for name in CATALOGUE}
    return [
        Offer("example", ink((name, NAME)), showcase.summary, target=EXAMPLE + name)
        for name, showcase in showcases.items()
        if showcase
    ]


def graph_offers(targets: Sequence[str]) -> list[Offer]:
    return [Offer("graph", ink((one_line(display_name(each)), NAME)), each, target=each) for each in targets]


def report_rows(loading: Loading, choose: Callable[[str], object]) -> Iterator[Row]:
    lines = loading.message.strip().splitlines()
    if loading.choices:
        yield Row(ink(lines[0] if lines else ""), lines=_REPORT_LINES)
        for offer in graph_offers(loading.choices):
            yield offer.row(partial(choose, offer.target), with_why=False)
        return
    for line in lines:
        yield Row(_report_line(line), lines=_REPORT_LINES, hang=len(line) - len(line.lstrip()))
    yield Row(Content())
    yield Row(ink(("Fix it, then press ", MUTED), ("r", KEY), (" to load it again.", MUTED)), lines=None)


def _report_line(line: str) -> Content:
    if frame := _FRAME.fullmatch(line):
        return ink("  ", (frame["path"], INFO), (f":{frame['line']}", STRONG), (frame["rest"], MUTED))
    if line.startswith(("Traceback ", "During handling", "The above exception")):
        return ink((line, MUTED))
    return ink(line if line.startswith(" ") else (line, f"bold {BAD}"))
