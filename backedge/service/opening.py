"""Opens a session on what the user named: a database, a graph or a server."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING, Any, Literal

from backedge.base.paths import default_store
from backedge.base.remarks import remark
from backedge.drivers.interpreter import executable
from backedge.drivers.process import ProcessDriver
from backedge.history.thread import History
from backedge.model.conventions import COPY_OF
from backedge.model.protocol import Program
from backedge.project import targets
from backedge.service.session import Session
from backedge.sources.address import open_database, prepare
from backedge.sources.base import closed_on_failure
from backedge.sources.database import DatabaseSource
from backedge.sources.lookup import find_thread, look_up, thread_to_run

if TYPE_CHECKING:
    from backedge.drivers.sandbox.sandbox import Sandbox
    from backedge.sources.server.source import ServerSource


def read_session(db: str | None, thread: str | None = None) -> Session:
    """Opens a session that only reads a database."""
    with closed_on_failure(open_database(db)) as source:
        thread_id = None if thread is None else find_thread(source, thread)
    return Session(source, thread_id=thread_id)


def run_session(
    target: str,
    db: str | None = None,
    *,
    thread_id: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    python: str | None = None,
    mode: Literal["sync", "async"] | None = None,
    stream: bool = False,
    own_store: bool = False,
    write: bool = False,
    variables: Mapping[str, str] | None = None,
    sandbox: "Sandbox | None" = None,
) -> Session:
    """Opens a session on a target, whose runs go to `db`. `variables` are added to its host's environment.

    `thread_id` may be new, or `last`. If it names a copy that was made for a fork, the database is Backedge's store.
    """
    python = None if python is None else executable(python)
    if db is not None and thread_id is not None and _is_copy_in_store(thread_id, db):
        remark(f"Thread {thread_id} is a copy in Backedge's store, so --db is not used.")
        db = None
    target = targets.normalise(target)
    showcase = targets.showcase_of(target)
    chosen = showcase.with_defaults(settings or {}) if showcase else dict(settings or {})
    stream |= showcase is not None  # The bundled graphs are known to give the same either way.
    program = Program(target, prepare(db), chosen, config or {}, context, python, mode, stream, own_store, write)
    with closed_on_failure(open_database(program.db)) as source:
        thread_id = None if thread_id is None else thread_to_run(source, thread_id)
    return Session(source, ProcessDriver(program, variables, sandbox), program, showcase, thread_id=thread_id)


def _is_copy_in_store(thread_id: str, db: str) -> bool:
    """Says whether Backedge's store has a copy by this id that `db` lacks. An export of the copy would have it."""
    if not default_store().exists():
        return False
    with closing(open_database(None)) as store:
        rows = store.tables.checkpoints(thread_id, "") if isinstance(store, DatabaseSource) else ()
    if not (rows and COPY_OF in rows[0].metadata):
        return False
    with closing(open_database(prepare(db))) as source:
        return not source.index(thread_id)


def inline_session(name: str, graph: object, **options: Any) -> Session:
    """Opens a session on a graph that the caller holds. It runs on the caller's thread: hold `inline_lock()`."""
    from backedge.drivers.inprocess import InProcessDriver  # It imports LangGraph.

    program = Program(name, prepare(None), **options)
    return Session(open_database(program.db), InProcessDriver(program, graph, inline=True), program)


def inline_lock() -> AbstractContextManager[object]:
    """Returns the lock for a caller that runs a graph in this process, whose streams and variables a host borrows."""
    from backedge.drivers.inprocess import ONE_AT_A_TIME  # It imports LangGraph.

    return ONE_AT_A_TIME


def attach_session(
    url: str,
    assistant: str | None = None,
    thread_id: str | None = None,
    *,
    starts: bool = False,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    headers: Sequence[str] = (),
    stream: bool = False,
    write: bool = False,
) -> Session:
    """Opens a session on a server, and checks the names first. With `starts`, a run is to begin at once."""
    from backedge.drivers.server.driver import ServerDriver
    from backedge.sources.server.source import open_server

    with closed_on_failure(open_server(url, headers)) as source:
        if thread_id is not None:
            thread_id = thread_to_run(source, thread_id) if starts else look_up(source, thread_id) or thread_id
        target = _target(source, assistant, thread_id, starts=starts)
    program = Program(target, source.label, config=config or {}, context=context, stream=stream, write=write)
    return Session(source, ServerDriver(source, program), program, thread_id=thread_id)


def _target(source: "ServerSource", assistant: str | None, thread_id: str | None, *, starts: bool) -> str:
    """Returns the assistant to load: the named one, or else the thread's own. With neither, the whole server."""
    from backedge.sources.server.source import check_thread_id

    if thread_id is not None:
        check_thread_id(thread_id)
        History.open(source, thread_id, may_be_new=starts)
        if assistant is None and (owner := source.owner(thread_id)):
            return owner.assistant.target
    return source.assistants.choose(assistant)[0].target if assistant is not None or starts else source.label
