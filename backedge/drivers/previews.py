"""Explains a host's preview of an edit, as a step's changes are explained."""

from dataclasses import replace

from backedge.history.effects import changes
from backedge.model import Task
from backedge.model.protocol import Event, Reply


def explained(event: Event) -> Event:
    """Any other event is returned as it is."""
    if not (isinstance(event, Reply) and (preview := event.preview)):
        return event
    task = Task("", "edit", tuple(preview.writes.items()))
    return replace(event, changes=changes(preview.before, preview.after, [task], preview.channels))
