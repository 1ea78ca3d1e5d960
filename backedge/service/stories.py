"""Says what happened in one thread, and where a text in it came from.

A `thread` is any name that `find_thread` takes, or a recording's file.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.history.conversation import Conversation, Item, agent_names, conversation_of
from backedge.history.gathering import Gatherer
from backedge.history.instances import instance_of
from backedge.history.prices import Prices
from backedge.history.requests import read_call
from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.model import Path, ThreadQuery
from backedge.service import story_shapes
from backedge.service.shapes import Json
from backedge.sources.address import names_a_file, open_database
from backedge.sources.lookup import LAST, look_up
from backedge.story.hops import Hop
from backedge.story.mentions import Sightings
from backedge.story.needle import Needle
from backedge.story.origins import Tracer
from backedge.story.overview import Overview, fitted, overview_text
from backedge.story.pages import page_of
from backedge.story.telling import read_story
from backedge.story.whole import StepWriter, call_item, call_text

_JSON_PART = 11_000
"""Quoting may double a part."""


class OpenThread(NamedTuple):
    history: History
    remark: str
    """Says that the file has other threads, if it has."""


@dataclass(frozen=True)
class Wanted:
    """The part of a thread to show. With none, it is the overview."""

    step: int | None = None
    call: int | None = None
    diff: bool = False
    """A call's prompt is given as its change from the call before."""
    everything: bool = False
    page: int = 1

    def __post_init__(self) -> None:
        parts = (self.step is not None) + (self.call is not None) + self.everything
        if parts > 1:
            raise BackedgeError("Ask for one of --step, --call and --all at a time.")
        if self.diff and self.call is None:
            raise BackedgeError("--diff needs --call N, with the number of a model's call.")
        if self.page != 1 and not parts:
            raise BackedgeError("The overview is one page. --page goes with --step, --call or --all.")


@contextmanager
def open_thread(thread: str | None, db: str | None) -> Iterator[OpenThread]:
    """With no `thread`, or with a file, it is the newest."""
    is_file = thread is not None and db is None and names_a_file(thread)
    with closing(open_database(thread if is_file else db)) as source:
        if (thread_id := look_up(source, LAST if is_file or thread is None else thread)) is None:
            raise BackedgeError(
                f"{thread} is no file, and no thread of {source.label}. `backedge threads` lists those."
            )
        has_others = is_file and len(source.threads(ThreadQuery(limit=2)).threads) > 1
        remark = "This is the file's newest thread. `backedge threads FILE` lists all, for THREAD --db FILE."
        yield OpenThread(History.open(source, thread_id), remark if has_others else "")


def show(opened: OpenThread, wanted: Wanted, prices: Prices, ignore: Collection[str] = (), *, as_json: bool) -> str:
    """Returns one page, as text or as a line of JSON."""
    if wanted.step is None and wanted.call is None:
        return _show_story(opened, wanted, prices, ignore, as_json)
    history = opened.history
    conversation = _read(history, prices)
    shown: str | Json
    if wanted.step is not None:
        writer = StepWriter(history, conversation)
        outlines = writer.outlines(wanted.step)
        shown = story_shapes.whole_step_json(history, conversation, *outlines) if as_json else writer.text(*outlines)
    else:
        shown = _show_call(history, conversation, call_item(conversation, wanted.call or 0), wanted.diff, as_json)
    return _paged(shown, wanted.page)


def why(history: History, text: str, call: int | None = None) -> list[Hop]:
    """Returns the path of a text, the origin first. It ends at a call, or else where the newest branch last has it."""
    sightings = Sightings(history, Needle(text))
    conversation = _read(history, None, sightings)
    tracer = Tracer(sightings, history.line, conversation)
    if hops := tracer.from_end() if call is None else tracer.from_item(call_item(conversation, call)):
        return hops
    place = (
        "no message, value, prompt or result of the thread's newest branch"
        if call is None
        else f"no part of call {call}"
    )
    raise BackedgeError(f"{one_line(text, 80)!r} is in {place}. A word or a number must match whole.")


def why_here(
    history: History, line: Line, conversation: Conversation, text: str, start: Item | tuple[str, Path] | None
) -> list[Hop]:
    """Returns the path of a text to a row of a conversation, or to a part of a checkpoint's state.

    If the text is not there, the path ends where the line last has it.
    """
    tracer = Tracer(Sightings(history, Needle(text)), line, conversation)
    hops = tracer.from_item(start) if isinstance(start, Item) else tracer.from_value(*start) if start else []
    return hops or tracer.from_end()


def _read(history: History, prices: Prices | None, sightings: Sightings | None = None) -> Conversation:
    gatherer, line = Gatherer(history, prices), history.line
    for outline in line:
        gatherer.read(step := history.step(outline))
        if sightings:
            sightings.read(step)
    return conversation_of(gatherer.gathered, line, history.timeline)


def _show_story(opened: OpenThread, wanted: Wanted, prices: Prices, ignore: Collection[str], as_json: bool) -> str:
    story = read_story(opened.history, prices, ignore)
    if wanted.everything:
        uncut = Overview.uncut(story)
        return _paged(story_shapes.story_json(uncut) if as_json else overview_text(uncut), wanted.page)

    def render(overview: Overview) -> str:
        return json.dumps(story_shapes.story_json(overview)) if as_json else overview_text(overview)

    return render(fitted(story, opened.remark, render))


def _show_call(history: History, conversation: Conversation, item: Item, diff: bool, as_json: bool) -> str | Json:
    assert item.call
    step = history.step(history.timeline.outlines[item.call.checkpoint_id])
    call, change = read_call(history, history.line, item.call.checkpoint_id, item.call.position)
    if diff and change is None:
        reason = "is its node's first" if call.kind == "model" and not call.inferred else "has no recorded prompt"
        raise BackedgeError(f"Call {item.number} {reason}, so there is nothing to compare. Leave out --diff.")
    agent = agent_names(conversation, history.timeline).get(instance_of(step.entry))
    if as_json:
        return story_shapes.whole_call_json(item, call, step, agent, change if diff else None)
    return call_text(item, call, step, agent, change if diff else None)


def _paged(shown: str | Json, number: int) -> str:
    """JSON that is too long for a page comes as parts of its text."""
    if isinstance(shown, str):
        return str(page_of(shown, number))
    whole = json.dumps(shown, allow_nan=False)
    if page_of(whole).total == 1:
        return page_of(whole, number).body
    page = page_of(whole, number, _JSON_PART)
    return json.dumps({"type": "page", "page": page.number, "pages": page.total, "part": page.body})
