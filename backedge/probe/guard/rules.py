"""What a replay lets through, and how it words what it stops. The probe and the sandbox share this."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

VARIABLE = "BACKEDGE_GUARD"
"""Holds the `Rules` of a replayed process."""


class Rules(NamedTuple):
    """What the user has opened in a replay."""

    ports: Sequence[int] = ()
    paths: Sequence[str] = ()
    """The real paths of the files and folders that may be written."""
    rerun: Sequence[str] = ()
    """The tools and nodes that may use the network and start processes."""
    board: str = ""
    """The file of the sandbox's `Board`. It is empty where there is no sandbox."""

    @classmethod
    def from_environment(cls) -> Rules:
        return cls(*json.loads(os.environ[VARIABLE]))

    @property
    def variables(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(self)}


class Actor(NamedTuple):
    """The task that a thread is working for. Outside any node, its fields are empty."""

    run_id: str = ""
    checkpoint_id: str = ""
    path: Sequence[str] = ()
    tool: str = ""
    """The innermost tool that is running."""
    is_going_out: bool = False
    """It is making a call that the recording does not answer."""
    is_rerun: bool = False
    """It is in a tool or a node that the user has named to run again."""

    @property
    def may_connect(self) -> bool:
        return self.is_going_out or self.is_rerun

    @property
    def name(self) -> str:
        return self.tool or "/".join(self.path) or "the program"


NOBODY = Actor()
LIBRARY = "a C library's own thread"
"""Such a thread may be working for any node."""


class Effect(NamedTuple):
    """Something that a program is about to do to the world outside it."""

    kind: Literal["connection", "lookup", "process", "write"]
    target: str = ""
    """A host, the path of a file or a Unix socket, or a program."""
    port: int = 0
    line: str = ""
    """The user's file and line, where Python can see them."""


def stop_message(effect: Effect, actor: Actor, by: str = "") -> str:
    """Says what was stopped, and how to let it through. `by` is a child process that tried it, or `LIBRARY`."""
    host = f"[{effect.target}]" if ":" in effect.target else effect.target
    subject = {
        "connection": f"A connection to {host}:{effect.port}" if effect.port else f"A connection to {effect.target}",
        "lookup": f"A lookup of {effect.target or 'a host name'}",
        "process": f"The process {effect.target}",
        "write": f"A write to {effect.target}",
    }[effect.kind]
    where = f"in the {'tool' if actor.tool else 'node'} {actor.name}" if actor.path else "outside any node"
    words = subject, by and f"by {by}", "" if by == LIBRARY else where, "was stopped"
    stopped = f"{' '.join(filter(None, words))}{effect.line and f', at {effect.line}'}."
    options = _options(effect)
    if actor.path and effect.kind != "write":
        options.append(f"--rerun {shlex.quote(actor.tool or actor.path[-1])}")
    return f"{stopped} {' or '.join(options)} lets it through." if options else stopped


def _options(effect: Effect) -> list[str]:
    if effect.kind == "write":
        return [f"--allow-write {shlex.quote(os.path.dirname(effect.target))}"]  # noqa: PTH120
    if effect.port or effect.kind == "lookup":
        return [f"--allow-port {effect.port or 'PORT'}"]
    is_a_socket_file = effect.kind == "connection" and effect.target.startswith(os.sep)
    return [f"--allow-write {shlex.quote(effect.target)}"] if is_a_socket_file else []
