"""Says what happened in one thread: on one page, or a part of it whole."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from backedge.errors import BackedgeError
from backedge.history.conversation import Conversation, Item, agent_names
from backedge.history.instances import instance_of
from backedge.history.prices import Prices
from backedge.history.requests import read_call
from backedge.history.thread import History
from backedge.service import story_shapes
from backedge.service.one_thread import OpenThread, call_item, read_calls, with_all_masked
from backedge.service.shapes import Json
from backedge.story.overview import Overview, fitted, overview_text
from backedge.story.pages import page_of
from backedge.story.telling import read_story
from backedge.story.whole import StepWriter, call_text

_JSON_PART = 11_000
"""Quoting may double a part."""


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


def show(opened: OpenThread, wanted: Wanted, prices: Prices, ignore: Collection[str] = (), *, as_json: bool) -> str:
    """Returns one page, as text or as a line of JSON."""
    if wanted.step is None and wanted.call is None:
        return _show_story(opened, wanted, prices, ignore, as_json)
    history = opened.history
    conversation = with_all_masked(history, partial(read_calls, history, prices))
    shown: str | Json
    if wanted.step is not None:
        writer = StepWriter(history, conversation)
        outlines = writer.outlines(wanted.step)
        shown = story_shapes.whole_step_json(history, conversation, *outlines) if as_json else writer.text(*outlines)
    else:
        shown = _show_call(history, conversation, call_item(conversation, wanted.call or 0), wanted.diff, as_json)
    return _paged(shown, wanted.page)


def _show_story(opened: OpenThread, wanted: Wanted, prices: Prices, ignore: Collection[str], as_json: bool) -> str:
    story = with_all_masked(opened.history, partial(read_story, opened.history, prices, ignore))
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
