"""Opens a source and a driver for what the user named. Both front ends start here."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal

from backedge import targets
from backedge.debugger.debugger import Answerer
from backedge.drivers.process import ProcessDriver
from backedge.model.protocol import Driver, Program
from backedge.showcase import Showcase
from backedge.sources.address import open_database, open_notebook, prepare
from backedge.sources.base import Source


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
    settings: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    python: str | None = None,
    mode: Literal["sync", "async"] | None = None,
    stream: bool = False,
    own_store: bool = False,
    variables: Mapping[str, str] | None = None,
) -> Session:
    """A graph, and the database that its runs are stored in. `variables` are added to its host's environment."""
    target = targets.normalise(target)
    showcase = targets.showcase_of(target)
    chosen = showcase.with_defaults(settings or {}) if showcase else dict(settings or {})
    stream |= showcase is not None  # The bundled graphs are known to give the same either way.
    program = Program(target, prepare(db), chosen, config or {}, context, python, mode, stream, own_store)
    return Session(open_database(program.db), ProcessDriver(program, variables), program, showcase)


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
