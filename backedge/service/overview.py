"""Many threads at a glance, for a screen: it is read a little at a time, and keeps up with a live writer."""

import heapq
import threading
from collections import Counter
from collections.abc import Collection, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from backedge.index.contrast import Trait, step_with
from backedge.index.filter_line import FilterLine, parse_line
from backedge.index.filters import SummaryOrder, sort_key
from backedge.index.report import EdgeTotal, Report, edge_totals, report_on
from backedge.index.summary import Criteria, ThreadSummary
from backedge.index.threads import Indexed, ThreadIndex
from backedge.model import Thread
from backedge.model.topology import EdgeKey
from backedge.service.listing import list_threads
from backedge.service.surveys import is_bad
from backedge.sources.base import Source
from backedge.sources.database import DatabaseSource, default_order
from backedge.sources.tables import Order

PAGE = 50
_BATCH = 10
_NEVER = object()


@dataclass(frozen=True)
class Wanted:
    """What the user asks to see."""

    line: str = ""
    trait: Trait | None = None
    """A problem, an edge or a distinction, which narrows the table alone."""
    order: SummaryOrder | None = None
    """None leaves it to the source."""
    limit: int = PAGE
    watched: frozenset[str] = frozenset()
    """The threads that `is:watched` stands for."""


class Listed(NamedTuple):
    """A row of the table. It has no summary until its thread has been read."""

    thread: Thread
    summary: ThreadSummary | None = None
    is_bad: bool = False


@dataclass(frozen=True)
class Sheet:
    """All that an overview shows at one moment."""

    wanted: Wanted = field(default_factory=Wanted)
    order: SummaryOrder = "newest"
    rows: Sequence[Listed] = ()
    matching: int = 0
    has_more: bool = False
    report: Report = field(default_factory=lambda: report_on(()))
    """Of the threads that pass the filter line."""
    bad: tuple[str, ...] = ()
    graph: str = ""
    """The name of the graph that most of those threads ran."""
    edges: Mapping[EdgeKey, EdgeTotal] = field(default_factory=dict)
    """Of that graph."""
    progress: tuple[int, int] | None = None
    """How many threads have been read, and of how many. None once all have; of 0 if they have not been counted."""


class Overview:
    """Any thread may call it. The threads of the first page are listed and read before any other."""

    def __init__(self, source: Source, criteria: Criteria) -> None:
        self._source, self._criteria = source, criteria
        self.reads_all = isinstance(source, DatabaseSource)
        """Whether to read the threads that are not on the page. A server's are read only if the user says so."""
        self._lock = threading.Lock()
        self._index: ThreadIndex | None = None
        self._summaries: dict[str, ThreadSummary] = {}
        self._stamps: dict[str, str] = {}
        """Those of the summaries in hand. Another process may bring the index up to date without this one."""
        self._page: list[Thread] = []
        self._listed: tuple[object, ...] = ()
        """What the page was listed for."""
        self._unread: list[Thread] = []
        """The rest of the page, which is read a few threads at a time."""
        self._pass: Generator[Indexed, None, None] | None = None
        self._passed: Hashable = _NEVER
        """The source's revision as the last pass over all threads began."""
        self._progress: tuple[int, int] | None = (0, 0)

    @property
    def is_catching_up(self) -> bool:
        """Whether `advance` has more to do at once, and is not only following a writer."""
        return self._progress is not None or self._pass is not None

    def advance(self, wanted: Wanted) -> bool:
        """Does a moment's reading, and says whether there was any to do."""
        with self._lock:
            revision = self._source.revision()
            if not self.reads_all:
                self._stop_pass()
            listed = (wanted.line, wanted.order, wanted.limit, None if self.reads_all else revision)
            if self._progress and listed != self._listed:
                self._page = self._unread = self._list(wanted)
                self._listed = listed
                self.reads_all |= not wanted.line and len(self._page) < wanted.limit
            elif self._unread:
                batch, self._unread = self._unread[:_BATCH], self._unread[_BATCH:]
                self._read(batch)
            elif self.reads_all and (self._pass or revision != self._passed):
                self._go_on(revision)
            else:
                return False
            return True

    def sheet(self, wanted: Wanted) -> Sheet:
        with self._lock:
            line = parse_line(wanted.line)
            judged = [(each, is_bad(each, line.bad)) for each in self._passing(line, wanted.watched)]
            shown = [each for each, bad in judged if bad or not line.only_bad]
            if wanted.trait:
                shown = [each for each in shown if step_with(each, wanted.trait) is not None]
            order = wanted.order or self._default_order
            key, descends = sort_key(order)
            first = (heapq.nlargest if descends else heapq.nsmallest)(wanted.limit, shown, key)
            rows = [Listed(each.thread, each, is_bad(each, line.bad)) for each in first]
            if not (wanted.trait or wanted.order or line.chosen.needs_summaries or line.only_bad):
                rows += [Listed(each) for each in self._unread if each.id not in self._summaries]
            graph = Counter(each.graph for each, _ in judged).most_common(1)
            return Sheet(
                wanted=wanted,
                order=order,
                rows=rows,
                matching=max(len(shown), len(rows)),
                has_more=len(shown) > wanted.limit or bool(self._progress and len(self._page) == wanted.limit),
                report=report_on(judged, by_failure=not line.bad),
                bad=line.bad,
                graph="".join(graph[0][0][:1]) if graph else "",
                edges=edge_totals(each for each, _ in judged if each.graph == graph[0][0]),
                progress=self._progress,
            )

    def summaries_of(self, threads: Sequence[Thread]) -> dict[str, ThreadSummary]:
        """Reads these threads alone, if they have changed."""
        with self._lock:
            self._read(threads)
            return {each.id: self._summaries[each.id] for each in threads if each.id in self._summaries}

    def step_concerned(self, summary: ThreadSummary, wanted: Wanted) -> str | None:
        """Returns the step that shows why a thread is listed: by the chosen trait, or else by the filter line."""
        chosen = parse_line(wanted.line).chosen
        traits = [wanted.trait] if wanted.trait else []
        sought = {*(each.partition(":")[0] for each in chosen.findings), *[""] * chosen.errors}  # An error has no code.
        traits += [("problem", *each.key) for each in summary.problems if each.code in sought]
        traits += [("tool", name, 1) for name in chosen.tools]
        if step := next(filter(None, (step_with(summary, trait) for trait in traits)), None):
            return step
        with self._lock:
            return self._opened().first_step_with(summary.id, chosen.grep[0]) if chosen.grep else None

    def close(self) -> None:
        """Stops reading. What has been read stays, and the next call goes on from there."""
        with self._lock:
            self._stop_pass()
            if self._index and self._index.is_on_disk:
                self._index.close()
                self._index = None

    @cached_property
    def _default_order(self) -> Order:
        return default_order(self._source)

    def _opened(self) -> ThreadIndex:
        self._index = self._index or ThreadIndex(self._source, self._criteria)
        return self._index

    def _list(self, wanted: Wanted) -> list[Thread]:
        """A word of the line may be part of an id, which the source finds without the index."""
        chosen = (line := parse_line(wanted.line)).chosen
        order = wanted.order if wanted.order in ("newest", "oldest", "id") else self._default_order
        query = replace(chosen.listed, order=order, text=chosen.listed.text or "".join(chosen.grep[:1]))
        listed = list_threads(self._source, query, wanted.limit)
        return [each for each in listed if each.id in wanted.watched or not line.only_watched]

    def _read(self, threads: Sequence[Thread]) -> None:
        for _ in self._opened().update(threads):
            pass
        self._load([each.id for each in threads])

    def _go_on(self, revision: Hashable) -> None:
        """Takes the next batch of a pass over all threads."""
        if self._pass is None:
            self._pass, self._passed = self._opened().update(in_parallel=True), revision
        try:
            done, total, changed = next(self._pass)
        except BaseException:
            self._stop_pass()
            raise
        self._load(changed if done else None)
        if done == total:
            self._pass, self._progress, self._page = None, None, []
        elif self._progress or total > PAGE:
            self._progress = done, total

    def _stop_pass(self) -> None:
        if self._pass:
            self._pass.close()
        self._pass, self._passed = None, _NEVER

    def _load(self, thread_ids: Collection[str] | None) -> None:
        """Takes from the index what has changed there of these threads, or of all."""
        stamps = self._opened().stamps(thread_ids)
        for thread_id in set(self._stamps if thread_ids is None else thread_ids) - stamps.keys():
            self._stamps.pop(thread_id, None)
            self._summaries.pop(thread_id, None)
        self._summaries |= self._opened().summaries_of(
            [id_ for id_, new in stamps.items() if self._stamps.get(id_) != new]
        )
        self._stamps |= stamps

    def _passing(self, line: FilterLine, watched: frozenset[str]) -> Iterable[ThreadSummary]:
        ids = self._summaries.keys() & watched if line.only_watched else self._summaries.keys()
        if line.chosen.grep:
            ids = ids & set(self._opened().holding(line.chosen.grep))
        return filter(line.chosen.accepts, map(self._summaries.__getitem__, ids))
