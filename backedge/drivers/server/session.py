"""Opens a source and a driver for a server."""

from collections.abc import Mapping
from typing import Any

from backedge.drivers.server.driver import ServerDriver
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model.protocol import Program
from backedge.session import Session
from backedge.sources.server.source import ServerSource, check_thread_id, open_server


def attach_session(
    url: str,
    assistant: str | None = None,
    thread_id: str | None = None,
    *,
    starts: bool = False,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
) -> Session:
    """Bad input is refused here, before a screen opens. With `starts`, a run is to begin at once."""
    source = open_server(url)
    try:
        target = _target(source, assistant, thread_id, starts=starts)
    except BackedgeError:
        source.close()
        raise
    program = Program(target, source.label, config=config or {}, context=context)
    return Session(source, ServerDriver(source, program), program)


def _target(source: ServerSource, assistant: str | None, thread_id: str | None, *, starts: bool) -> str:
    if thread_id is not None:
        check_thread_id(thread_id)
        History.open(source, thread_id, may_be_new=starts)
        if assistant is None and (owner := source.owner(thread_id)):
            return owner.assistant.target
    return source.assistants.choose(assistant).target if assistant is not None or starts else source.label
