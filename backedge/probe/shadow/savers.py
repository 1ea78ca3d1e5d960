"""Gives each database of a program's checkpoints a shadow: a file that all of the command's processes share.

A shadow starts with what the recorded command found in the database, and goes when the command ends.
"""

from __future__ import annotations

import inspect
import os
import sqlite3
import threading
import weakref
from contextlib import nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from backedge.base.paths import digest
from backedge.model import wire
from backedge.model.notes import Seed, new_id
from backedge.probe import greeting
from backedge.probe.durable import is_durable
from backedge.probe.intercept.freezing import from_stored
from backedge.probe.shadow.objects import own_object
from backedge.probe.shadow.skipped import Skipped
from backedge.store.format import create_store, open_store
from backedge.store.saver import StoreSaver, config_of
from backedge.store.sqlite_file import SqliteFile

_IN_MEMORY = ("", ":memory:")
_PLAIN = ("builtins", "collections", "_thread", "asyncio.locks")
_TOKEN = "_backedge_database"
_shadows: weakref.WeakKeyDictionary[object, Shadow] = weakref.WeakKeyDictionary()
_planting = threading.RLock()


class Shadow(StoreSaver):
    """The checkpointer that does the work of one of the program's."""

    setup = asetup = Skipped

    def __init__(self, database: str, serde: Any) -> None:
        self._path = _folder() / f"{digest(database)}.db"
        super().__init__(_file(self._path, os.getpid()), serde)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        self._plant(config)
        return super().get_tuple(config)

    def list(self, config: RunnableConfig | None, **options: Any) -> Any:
        self._plant(config)
        return super().list(config, **options)

    def _plant(self, config: RunnableConfig | None) -> None:
        """Gives a thread its seeds when the command first looks for it."""
        thread_id = str((config or {}).get("configurable", {}).get("thread_id"))
        seeds = _seeds().get(thread_id, ())
        with _planting, suppress(FileExistsError):
            if seeds:
                self._path.with_suffix(f".{digest(thread_id)}").touch(exist_ok=False)
            try:
                for seed in seeds:
                    self._put_seed(thread_id, seed)
            except (ValueError, TypeError, KeyError) as error:
                why = f"The state that the thread {thread_id} went on from cannot be built again: {error}."
                greeting.tell(os.environ[greeting.ADDRESS_VARIABLE], blocked=why)

    def _put_seed(self, thread_id: str, seed: Seed) -> None:
        checkpoint, writes = from_stored([seed.checkpoint, [*map(list, seed.writes)]], own_object)
        metadata: Any = seed.metadata
        config = self.put(config_of(thread_id, seed.ns, seed.parent_id), checkpoint, metadata, {})
        for task_id in dict.fromkeys(each[0] for each in writes):
            self.put_writes(config, [(channel, value) for id_, channel, value in writes if id_ == task_id], task_id)


def shadow_of(saver: BaseCheckpointSaver[Any]) -> Shadow:
    if (shadow := _shadows.get(saver)) is None or shadow.serde is not saver.serde:
        shadow = _shadows[saver] = Shadow(_database_of(saver), saver.serde)
    return shadow


def unconnected(opening: partial[Any]) -> nullcontext[Shadow]:
    """Stands for a call of `from_conn_string`, sync or async."""
    address = str(next(iter([*opening.args[1:], *opening.keywords.values()]), ""))
    is_a_file = "sqlite" in opening.args[0].__module__
    return nullcontext(Shadow(_of_file(address) if is_a_file else address, opening.keywords.get("serde")))


def _database_of(saver: Any) -> str:
    """Returns a name that is the same for two checkpointers on one database."""
    held = vars(saver)
    if inner := next((each for each in held.values() if isinstance(each, BaseCheckpointSaver)), None):
        return _database_of(inner) if is_durable(type(inner)) else _token_of(inner)
    connection: Any = held.get("conn")
    if isinstance(connection, sqlite3.Connection):
        path = connection.execute("PRAGMA database_list").fetchone()[2]
    elif type(connection).__module__.startswith("aiosqlite"):
        path = str(inspect.getclosurevars(connection._connector).nonlocals["database"])
    elif _is_in_memory(held):
        path = ""
    else:
        address = getattr(connection, "conninfo", None) or getattr(getattr(connection, "info", None), "dsn", None)
        return str(address or (type(saver), [each for each in held.values() if isinstance(each, str | os.PathLike)]))
    return _token_of(saver) if path in _IN_MEMORY else _of_file(path)


def _is_in_memory(held: dict[str, Any]) -> bool:
    """Says whether a checkpointer holds empty containers, and neither a client nor the name of a place."""
    own = [each for name, each in held.items() if name not in ("serde", _TOKEN)]
    containers = [each for each in own if isinstance(each, dict | list | str)]
    return bool(containers) and not any(containers) and all(type(each).__module__ in _PLAIN for each in own)


def _of_file(path: str) -> str:
    return new_id() if path in _IN_MEMORY else os.path.realpath(path)


def _token_of(saver: Any) -> str:
    """The copies that LangGraph makes of a checkpointer share the token."""
    return str(vars(saver).setdefault(_TOKEN, new_id()))


def _folder() -> Path:
    return Path(os.environ[greeting.ADDRESS_VARIABLE]).parent


@cache
def _file(path: Path, _pid: int) -> SqliteFile:
    create_store(path)
    return open_store(path)


@cache
def _seeds() -> dict[str, tuple[Seed, ...]]:
    watch = wire.Decoder().feed((_folder() / greeting.SETTINGS_FILE).read_bytes())[0]
    return dict(watch.asking.seeds)
