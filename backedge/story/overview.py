"""What happened in a thread, on one page."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from backedge.base.text import cut, one_line, plural
from backedge.findings.wording import file_line, where
from backedge.history.failures import culprit, frame_lines, misroute
from backedge.history.wording import cut_text
from backedge.model import Failure, Finding, Interrupt, Status
from backedge.model.messages import as_text
from backedge.model.wording import node_list, node_name
from backedge.story.outline import Gap, Row, fit, rows_of
from backedge.story.telling import Story
from backedge.story.words import flat, indented, joined, with_ends

PAGE_CHARACTERS = 8_000
_OUTLINE_SHARE = 0.4
"""The rest of the page is cut until the outline can have this much of it."""
_SCALES = (4, 2, 1, 0.7, 0.5, 0.3, 0.15, 0.05, 0.01)
_UNCUT = 1_000_000
_HINT = (
    "Rows start with their step, and # is a call. --step N and --call N give one whole, and --all this outline uncut. "
    "`backedge why TEXT` says where a text came from."
)


@dataclass(frozen=True)
class Overview:
    """A story, with limits on its parts."""

    story: Story
    remark: str = ""
    """What the reader should know about the choice of this thread."""
    scale: float = 1
    """Each part's limit is multiplied by this."""
    rows: Sequence[Row | Gap] = ()
    width: int = 0
    """The room for the text of a row."""

    @classmethod
    def uncut(cls, story: Story) -> "Overview":
        """Returns one with every finding and every row, and with each text as far as the conversation keeps it."""
        return cls(story, "", _UNCUT, rows_of(story), _UNCUT)

    @property
    def variable_limits(self) -> tuple[int, int]:
        """How long a frame's variable may be, and how many of them are given."""
        return max(self.limit(250), 40), self.limit(8)

    def limit(self, usual: int) -> int:
        return max(round(usual * self.scale), 1)

    @cached_property
    def status(self) -> Status:
        return self.story.history.status(self.story.head)

    @property
    def inputs(self) -> list[str]:
        """The first turn's and, if there are more, the last one's."""
        turns = [0, -1][: len(self.story.conversation.turns)]
        return [with_ends(self.story.input_of(turn), self.limit(500)) for turn in turns]

    @property
    def answer(self) -> str:
        return with_ends(self.story.answer, self.limit(1_200)) if self.status == "finished" else ""

    @property
    def failure(self) -> Failure | None:
        """With its innermost frames."""
        if self.status != "failed" or not (whole := self.story.history.failure(self.story.head)):
            return None
        frames = tuple(
            replace(each, source=cut(each.source, self.limit(1_500))) for each in whole.frames[-self.limit(2) :]
        )
        traceback, message = with_ends(whole.traceback.rstrip(), self.limit(1_200)), cut(whole.message, self.limit(800))
        return replace(whole, message=message, traceback=traceback, frames=frames)

    @property
    def waiting(self) -> Sequence[Interrupt]:
        return self.story.history.waiting(self.story.head) if self.status == "paused" else ()

    @property
    def findings(self) -> list[Finding]:
        """One of each kind comes before a second of any."""
        first = {each.code: each for each in reversed(self.story.findings)}
        chosen = sorted(self.story.findings, key=lambda each: first[each.code] is not each)[: self.limit(6)]
        return [
            replace(
                each,
                message=one_line(each.message, max(self.limit(400), 100)),
                fix=one_line(each.fix, max(self.limit(400), 100)),
                evidence=tuple(one_line(line, self.limit(160)) for line in each.evidence[: self.limit(2)]),
            )
            for each in chosen
        ]

    @property
    def notices(self) -> list[str]:
        """What the page cannot know, or leaves out."""
        history, head = self.story.history, self.story.head
        ending, branches = history.ending(head), len(history.timeline.branches)
        is_inferred = history.launch is None
        notices = [
            self.remark,
            cut_text(head.entry, ending.cut) if ending and ending.cut else "",
            f"This is the newest of {branches:,} branches. `backedge history` has them all." if branches > 1 else "",
            "Backedge did not watch this run, so calls are inferred from stored messages." if is_inferred else "",
        ]
        return [one_line(each, 300) for each in notices if each]


def fitted(story: Story, remark: str, render: Callable[[Overview], str]) -> Overview:
    """Returns as much of a story as `render` puts in `PAGE_CHARACTERS`."""
    rows = rows_of(story)
    least = sum(len(row.line(110)) + 1 for row in islice(rows, 200))
    for scale in _SCALES:
        overview = Overview(story, remark, scale)
        room = PAGE_CHARACTERS - len(render(overview))
        if room >= (least if scale > 1 else min(least, _OUTLINE_SHARE * PAGE_CHARACTERS * scale)):
            break
    while room > 0:
        shown, width = fit(rows, room)
        if (excess := len(render(page := replace(overview, rows=shown, width=width))) + 1 - PAGE_CHARACTERS) <= 0:
            return page
        room -= min(max(excess, 50), room // 3 + 1)
    return overview


def overview_text(overview: Overview) -> str:
    outline = [each.line(overview.width) for each in overview.rows]
    parts = [_head(overview), _failure(overview), _findings(overview), outline, [_HINT] * (overview.scale < _UNCUT)]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _head(overview: Overview) -> Iterator[str]:
    story = overview.story
    launch, conversation = story.history.launch, story.conversation
    own_id = f" ({one_line(launch.program_thread_id, 80)})" if launch and launch.program_thread_id else ""
    name = one_line(launch.graph.name, 60) if launch else ""
    yield joined(f"thread {one_line(story.history.thread_id, 100)}{own_id}", name, overview.status)
    turns, calls = plural(len(conversation.turns), "turn"), plural(len(conversation.calls), "call")
    yield joined(turns, calls, f"up to step {max(story.head.entry.step, 0):,}", str(story.usage))
    yield from overview.notices
    for label, text in (*zip(("input", "last input"), overview.inputs, strict=False), ("answer", overview.answer)):
        if text:
            yield f"{label}:\n{indented(text)}" if "\n" in text else f"{label}: {text}"
    for each in overview.waiting[: overview.limit(3)]:
        asker = "/".join(map(node_name, (*each.namespace, each.node)))
        yield f"{asker} waits for an answer to: {flat(as_text(each.value), overview.limit(600))}"
    if len(overview.waiting) > overview.limit(3):
        yield f"and {plural(len(overview.waiting) - overview.limit(3), 'more question')}"
    if not overview.waiting and overview.status in ("paused", "unfinished"):
        yield f"next: {one_line(node_list(story.history.step(story.head).next)) or 'not known'}"


def _failure(overview: Overview) -> Iterator[str]:
    if (failure := overview.failure) is None:
        return
    step = overview.story.head.entry.step
    yield f"✗ {culprit(failure)} failed after step {step}. --step {step} has all of it."
    yield indented(failure.traceback or failure.message)
    if words := misroute(failure.router):
        yield indented(one_line(words, overview.limit(600)))
    for frame in reversed(failure.frames):
        yield indented("\n".join(frame_lines(frame, *overview.variable_limits)))


def _findings(overview: Overview) -> Iterator[str]:
    findings = overview.findings
    for each in findings:
        yield joined(f"! {each.code}", one_line(where(each)), file_line(each.location))
        yield from (f"  {each.message}", *(f"    {line}" for line in each.evidence), f"  fix: {each.fix}")
    if left := len(overview.story.findings) - len(findings):
        yield f"! and {plural(left, 'more finding')}, which --all has"
