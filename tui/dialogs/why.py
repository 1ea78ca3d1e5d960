"""Says where a word came from and how it travelled, and for a part of the state, who wrote it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.blame import Provenance, changes_of, trace_origin
from backedge.history.conversation import Item
from backedge.history.thread import History
from backedge.history.wording import label, summary
from backedge.model import Change, Entry, Path, Step
from backedge.model.wording import node_list, path_text, preview
from backedge.story.hops import CAVEAT, Hop, verdict
from backedge.tui.dialogs.base import RowsDialog
from backedge.tui.reading import Reader
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, INFO, MUTED, NAME, STRONG, joined, marked, styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.rows import Row, note, paged
from backedge.tui.widgets.word_picker import WordPicker

_PAGE = 200
_PREVIEW_CHARACTERS = 120


@dataclass(frozen=True)
class Subject:
    """What the user asked about."""

    view: View
    text: str
    path: Path = ()
    """Its place in the shown step's state, if it has one."""
    item: Item | None = None
    """Its row of the conversation, if it has one."""
    choice: tuple[int, int] | None = None
    """The words that were chosen last time."""
    hop: int | None = None
    """The index of the hop that was visited then."""


class Visit(NamedTuple):
    subject: Subject
    place: Hop | str
    """A hop, or the checkpoint of a change."""


class _Written(NamedTuple):
    """A change in words alone: to keep the values of a long run would take gigabytes."""

    entry: Entry
    who: str
    what: str
    value: str


class WhyDialog(RowsDialog[Visit]):
    # Its height is fixed, or the words would jump as the path below them changes.
    DEFAULT_CSS = "WhyDialog > #frame { height: 92%; max-height: 34; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "cancel"),
        Binding("left", "word(-1, False)"),
        Binding("right", "word(1, False)"),
        Binding("shift+left", "word(-1, True)"),
        Binding("shift+right", "word(1, True)"),
        Binding("tab", "next_number"),
    ]

    def __init__(self, history: History, subject: Subject) -> None:
        self._picker = WordPicker(subject.text)
        self._picker.choice = subject.choice or self._picker.choice
        words = [Hint("right", "word"), Hint("tab", "number"), Hint("shift+right", "more words")]
        hints = [Hint("enter", "go there"), Hint("down", "move"), *(words if self._picker.chosen else ())]
        super().__init__(f"Where {path_text(subject.path) or 'it'} came from", hints)
        self._history, self._subject, self._view = history, subject, subject.view
        self._shown = self._view.line[self._view.position].entry
        # A subgraph's channel is not the one of the same name outside it.
        self._run = [outline for outline in self._view.line if outline.entry.ns == self._shown.ns]
        self._origin = Reader[Provenance](self, self._paint)
        self._changes = Reader[_Written](self, self._paint)
        self._hops = Reader[Hop](self, self._follow)
        self._followed = ""
        self._wanted_hop = subject.hop

    def compose_body(self) -> ComposeResult:
        yield self._picker
        yield self._list

    def on_mount(self) -> None:
        history, view = self._history, self._view
        if path := self._subject.path:
            self._origin.read([each] if each else [] for each in trace_origin(history, view.line, view.position, path))
            self._changes.read(
                [_in_words(*found) for found in changes_of(history, [each], path[0])] for each in self._run
            )
        self._follow()
        self._list.move_to(0)

    def action_word(self, by: int, extends: bool) -> None:
        self._picker.move(by, extends=extends)

    def action_next_number(self) -> None:
        self._picker.next_number()

    def on_word_picker_changed(self) -> None:
        self._follow()
        self._list.move_to(0)

    def _follow(self) -> None:
        """One path is read at a time, since a read cannot be stopped. Words that were only passed over are skipped."""
        if self._hops.progress.done and self._followed != self._picker.chosen:
            self._followed = self._picker.chosen
            self._hops.read(map(self._path_of, [self._followed]))
        self._paint()
        if self._wanted_hop is not None and self._hops.found:
            self._list.point_at((("hop", self._wanted_hop),))
            self._wanted_hop = None

    def _path_of(self, text: str) -> Sequence[Hop]:
        from backedge.service.origins import why_here  # The first frame must not wait for it.

        subject, view = self._subject, self._view
        start = subject.item or ((self._shown.id, subject.path) if subject.path else None)
        return why_here(self._history, view.line, view.conversation, text, start)

    def _paint(self) -> None:
        self._list.set_rows(self._rows)
        self.show_error(self._origin.progress.problem or self._changes.progress.problem or self._hops.progress.problem)

    def _rows(self) -> Iterator[Row]:
        if self._subject.path:
            yield self._writer_row()
        yield from self._hop_rows() if self._picker.chosen else ()
        if self._subject.path:
            changes, channel = self._changes.found, one_line(self._subject.path[0], 60)
            yield Row(Content(), key="gap")
            heading = styled((channel, NAME), f": {plural(len(changes), 'change')} on this branch")
            yield Row(joined([heading, (self._changes.progress.of(len(self._run)), MUTED)]), key="heading")
            yield from paged(map(self._change_row, changes), _PAGE, len(changes))

    def _writer_row(self) -> Row:
        if found := self._origin.found:
            return Row(_verdict(found[0]), key="origin", lines=None, action=partial(self._visit, found[0].step.id))
        progress = self._origin.progress
        words = progress.of(self._view.position) or ("Not known." if progress.problem else "It has no value here.")
        return Row(styled((words, MUTED)), key="origin")

    def _hop_rows(self) -> Iterator[Row]:
        hops = self._hops.found
        if not self._hops.progress.done or self._followed != self._picker.chosen:
            yield note("reading…", key=("hop", 0))
        elif not hops:
            yield note("No message, value or call of this branch has that.", key=("hop", 0))
        else:
            for index, hop in enumerate(hops):
                action = partial(self._visit, hop, index)
                yield Row(partial(_hop_text, hops, index), ("hop", index), lines=6, hang=2, action=action)
            yield note(CAVEAT, key="caveat")

    def _change_row(self, written: _Written) -> Row:
        entry = written.entry
        is_origin = any(origin.step.id == entry.id for origin in self._origin.found)

        def text() -> Content:
            step = (
                f"{'→' if is_origin else ' '} step {entry.step:<3,} ",
                INFO if entry.id <= self._shown.id else MUTED,
            )
            later = ("later", MUTED) if entry.id > self._shown.id else ""
            return styled(step, joined([(written.who, STRONG), written.what, later, (written.value, MUTED)]))

        return Row(text, key=entry.id, action=partial(self._visit, entry.id))

    def _visit(self, place: Hop | str, index: int | None = None) -> None:
        self.finish(Visit(replace(self._subject, choice=self._picker.choice, hop=index), place))


def _hop_text(hops: Sequence[Hop], index: int) -> Content:
    hop = hops[index]
    lines = [styled(("→ " if index else "● ", ACCENT), joined([(hop.what, STRONG), (hop.place, MUTED)]))]
    if not index or hop.excerpt.text != hops[index - 1].excerpt.text:
        lines.append(marked(hop.excerpt.text, [hop.excerpt[1:]]))
    if remark := hop.remark if index else verdict(hops):
        lines.append(styled((remark, MUTED)))
    return Content("\n").join(lines)


def _in_words(step: Step, change: Change) -> _Written:
    who = node_list(write.node for write in change.writes) or _unattributed(step)
    value = change.writes[-1].value if change.writes and change.effect in ("append", "merge") else change.after
    shown = "" if change.effect == "add" else preview(value, _PREVIEW_CHARACTERS)
    return _Written(step.entry, one_line(who, 60), summary(change), shown)


def _unattributed(step: Step) -> str:
    return "an edit" if step.entry.kind == "update" else "no stored write"


def _verdict(origin: Provenance) -> Content:
    step = origin.step
    where = (f"step {step.entry.step:,}", NAME)
    if origin.nodes:
        return styled("Written by ", (one_line(node_list(origin.nodes)), NAME), " at ", where)
    if step.entry.kind == "update":
        return styled("Written by ", ("an edit", NAME), " at ", where)
    return styled("There since ", where, f" ({label(step.entry, step.nodes)}), with no stored write to explain it")
