"""The rows of the start view: inputs and graphs to pick, and the report on a graph that did not load."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from textual.content import Content

from backedge.base.text import one_line
from backedge.model import ABSENT, Thread
from backedge.model.loading import Loading
from backedge.model.values import fingerprint
from backedge.model.wording import headline
from backedge.project.catalogue import CATALOGUE
from backedge.project.showcase import Sample
from backedge.project.targets import EXAMPLE, display_name, showcase_of
from backedge.tui.styles import ACCENT, BAD, FAINT, INFO, KEY, MUTED, NAME, STRONG, WARNING, styled
from backedge.tui.widgets.rows import Row

_REPORT_LINES = 20
_BADGE_STYLES = {"loops": ACCENT, "abstains": WARNING}
_FRAME = re.compile(r'\s*File "(?P<path>.+)", line (?P<line>\d+)(?P<rest>.*)')


@dataclass(frozen=True, eq=False)
class Offer:
    """An input to run, a graph to switch to, or a thread to open."""

    tag: str
    title: Content
    why: str = ""
    input: Any = ABSENT
    target: str = ""
    thread_id: str = ""
    badge: str = ""

    @property
    def key(self) -> Hashable:
        return (self.tag, self.target, self.thread_id, fingerprint(self.input))

    def row(self, action: Callable[[], object], *, with_why: bool = False) -> Row:
        why = f"\n{self.why}" if with_why else f"  {self.why}" if self.target else ""
        tag = (f"{self.tag} ", f"bold {WARNING}" if self.thread_id else FAINT)
        badge = styled((self.badge, _BADGE_STYLES.get(self.badge, MUTED))) if self.badge else None
        text = styled(tag, self.title, (why, MUTED))
        return Row(text, self.key, lines=4 if with_why else 1, hang=len(self.tag) + 1, aside=badge, action=action)


def sample_offers(samples: Sequence[Sample]) -> list[Offer]:
    return [Offer(str(n), styled(one_line(s.title)), s.why, s.input, badge=s.badge) for n, s in enumerate(samples, 1)]


def waiting_offers(threads: Sequence[Thread]) -> list[Offer]:
    why = "This run waits for your answer. Enter opens it."
    return [Offer("? waits", styled(one_line(each.title or each.id)), why, thread_id=each.id) for each in threads]


def recent_offers(inputs: Sequence[Any]) -> list[Offer]:
    return [Offer("recent", styled(headline(each, 160)), input=each) for each in inputs]


def example_offers() -> list[Offer]:
    showcases = {name: showcase_of(EXAMPLE + name) for name in CATALOGUE}
    return [
        Offer("example", styled((name, NAME)), showcase.summary, target=EXAMPLE + name)
        for name, showcase in showcases.items()
        if showcase
    ]


def graph_offers(targets: Sequence[str]) -> list[Offer]:
    return [Offer("graph", styled((one_line(display_name(each)), NAME)), each, target=each) for each in targets]


def report_rows(loading: Loading, choose: Callable[[str], object], reload_key: str) -> Iterator[Row]:
    lines = loading.message.strip().splitlines()
    if loading.choices:
        yield Row(styled(lines[0] if lines else ""), lines=_REPORT_LINES)
        for offer in graph_offers(loading.choices):
            yield offer.row(partial(choose, offer.target))
        return
    for line in lines:
        yield Row(_report_line(line), lines=_REPORT_LINES, hang=len(line) - len(line.lstrip()))
    yield Row(Content())
    yield Row(styled(("Fix it, then press ", MUTED), (reload_key, KEY), (" to load it again.", MUTED)), lines=None)


def _report_line(line: str) -> Content:
    if frame := _FRAME.fullmatch(line):
        return styled("  ", (frame["path"], INFO), (f":{frame['line']}", STRONG), (frame["rest"], MUTED))
    if line.startswith(("Traceback ", "During handling", "The above exception")):
        return styled((line, MUTED))
    return styled(line if line.startswith(" ") else (line, f"bold {BAD}"))
