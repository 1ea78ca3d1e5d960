"""Keeps a replay from having side effects: in a sandbox where there is one, and otherwise as far as Python can see."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.probe.guard.hook import GUARD
from backedge.probe.guard.rules import Rules
from backedge.replays.keys import variables_for
from backedge.replays.policy import Policy

if TYPE_CHECKING:
    from backedge.drivers.sandbox.sandbox import Sandbox

_SQLITE_HEADER = b"SQLite format 3\0"
_UNGUARDED = (
    "Only what Python can see is stopped. C libraries other than psycopg and uvloop, files and connections that are "
    "already open, and code outside nodes can still have effects."
)

Paths = Iterable[str | os.PathLike[str]]


class Confinement(NamedTuple):
    """How to start the processes of a replay."""

    policy: Policy
    rules: Rules
    sandbox: "Sandbox | None" = None

    def variables(self, histories: Sequence[History]) -> dict[str, str]:
        """Returns what a process that replays these threads adds to its environment."""
        return variables_for(histories) | self.rules.variables


@contextmanager
def confining_processes(policy: Policy, writable: Paths, tell: Callable[[str], object]) -> Iterator[Confinement]:
    """Yields a sandbox that has proved itself. If there is none, `tell` is given the reason and what that means."""
    from backedge.drivers.sandbox.sandbox import NoSandboxError, Sandbox

    rules = _rules(policy, writable)
    try:
        sandbox = Sandbox(rules)
    except NoSandboxError as error:
        tell(f"This replay has no sandbox. {error} {_UNGUARDED}")
    else:
        with closing(sandbox):
            yield Confinement(replace(policy, is_sandboxed=True), sandbox.rules, sandbox)
        return
    yield Confinement(policy, rules)


@contextmanager
def confining_tasks(policy: Policy, writable: Paths, tell: Callable[[str], object]) -> Iterator[Confinement]:
    """Guards the tasks of a replay that runs in this process."""
    rules = _rules(policy, writable)
    tell(f'A graph object is replayed with no sandbox, unlike a target such as "app.py:graph". {_UNGUARDED}')
    with GUARD.guarding_tasks(rules):
        yield Confinement(policy, rules)


def _rules(policy: Policy, writable: Paths) -> Rules:
    return Rules(policy.open_ports, sorted(map(_real_path, writable)), sorted(policy.rerun))


def _real_path(given: str | os.PathLike[str]) -> str:
    try:
        path = Path(os.path.realpath(given, strict=True))
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                    raise BackedgeError(f"--allow-write {given}: SQLite writes files beside it, so name its folder.")
    except OSError as error:
        raise BackedgeError(f"--allow-write {given}: {error.strerror}. For a new file, name its folder.") from error
    return str(path)
