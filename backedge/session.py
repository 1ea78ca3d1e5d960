"""Opens a source and a driver for what the user named. Both front ends start here."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal

from backedge.base.paths import default_store
from backedge.base.remarks import remark
from backedge.debugger.debugger import Answerer
from backedge.drivers.process import ProcessDriver
from backedge.model.conventions import COPY_OF
from backedge.model.protocol import Driver, Program
from backedge.project import targets
from backedge.project.showcase import Showcase
from backedge.sources.address import open_database, open_notebook, prepare
from backedge.sources.base import Source
from backedge.sources.database import DatabaseSource


@dataclass(frozen=True)
class Session:
    source: Source
    driver: Driver | None = None
    program: Program | None = None
    showcase: Showcase | None = None
    command: tuple[str, ...] = ()
    """The command that is watched, where the driver has no program to load."""
    answerer: Answerer | None = None
    """The recording that the command's calls are answered from."""

    def close(self) -> None:
        if self.driver:
            self.driver.close()
        self.source.close()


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
) -> Session:
    """A graph, and the database that its runs are stored in. `variables` are added to its host's environment.

    If `thread_id` names a copy that was made for a fork, the database is Backedge's store, where copies are.
    """
    if db is not None and thread_id is not None and _is_copy_in_store(thread_id, db):
        remark(f"Thread {thread_id} is a copy in Backedge's store, so --db is not used.")
        db = None
    target = targets.normalise(target)
    showcase = targets.showcase_of(target)
    chosen = showcase.with_defaults(settings or {}) if showcase else dict(settings or {})
    stream |= showcase is not None  # The bundled graphs are known to give the same either way.
    program = Program(target, prepare(db), chosen, config or {}, context, python, mode, stream, own_store, write)
    return Session(open_database(program.db), ProcessDriver(program, variables), program, showcase)


def _is_copy_in_store(thread_id: str, db: str) -> bool:
    """Says whether Backedge's store has a copy by this id, and `db` has no such thread, as its export would."""
    if not default_store().exists():
        return False
    with closing(open_database(None)) as store:
        rows = store.tables.checkpoints(thread_id, "") if isinstance(store, DatabaseSource) else ()
    if not (rows and COPY_OF in rows[0].metadata):
        return False
    with closing(open_database(prepare(db))) as source:
        return not source.index(thread_id)


def inline_session(name: str, graph: object, **options: Any) -> Session:
    """A graph that the caller holds. It runs on the caller's thread, and is stored in Backedge's own store."""
    from backedge.drivers.inprocess import InProcessDriver  # It imports LangGraph.

    program = Program(name, prepare(None), **options)
    return Session(open_database(program.db), InProcessDriver(program, graph, inline=True), program)


def recent_inputs(target: str) -> list[Any]:
    """Newest first."""
    notebook = open_notebook(prepare(None))
    if notebook is None:
        return []
    with closing(notebook):
        return notebook.recent_inputs(target)


def remember_input(target: str, value: Any) -> None:
    if notebook := open_notebook(prepare(None), writable=True):
        with closing(notebook):
            notebook.remember_input(target, value)
