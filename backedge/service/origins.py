"""Says where a text in a thread came from."""

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.history.conversation import Conversation, Item
from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.model import Path
from backedge.service.one_thread import call_item, read_calls, with_all_masked
from backedge.story.hops import Hop
from backedge.story.mentions import Sightings
from backedge.story.needle import Needle
from backedge.story.origins import Tracer


def why(history: History, text: str, call: int | None = None) -> list[Hop]:
    """Returns the path of a text, the origin first. It ends at a call, or else where the newest branch last has it."""

    def read() -> tuple[Sightings, Conversation]:
        sightings = Sightings(history, Needle(text))
        return sightings, read_calls(history, None, sightings.read)

    sightings, conversation = with_all_masked(history, read)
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
