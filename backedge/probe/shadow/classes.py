"""Changes each class of checkpointer or store as the program defines it. It imports nothing slow until one is used."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from backedge.probe.durable import is_durable
from backedge.probe.reflection import subclasses
from backedge.probe.shadow.skipped import Skipped

_DIVERTED = ("get_tuple", "list", "put", "put_writes", "delete_thread", "copy_thread", "get_delta_channel_history")
_UPKEEP = ("setup", "prune", "delete_for_runs", "start_ttl_sweeper", "stop_ttl_sweeper", "sweep_ttl")


def shadow_savers(base: Any) -> None:
    _for_each_subclass(base, _shadow_saver)


def shadow_stores(base: Any) -> None:
    """The probe drops a store's writes as it intercepts its calls."""
    _for_each_subclass(base, partial(_disarm, _late_store))


def _for_each_subclass(base: Any, change: Callable[[Any], None]) -> None:
    def init_subclass(kind: Any, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        if is_durable(kind):
            change(kind)

    base.__init_subclass__ = classmethod(init_subclass)
    for kind in filter(is_durable, list(subclasses(base))[1:]):
        change(kind)


def _shadow_saver(kind: Any) -> None:
    for name in (prefix + each for each in _DIVERTED for prefix in ("", "a")):
        if hasattr(kind, name):
            setattr(kind, name, _diverted(name))
    _disarm(_unconnected_saver, kind)


def _diverted(name: str) -> Callable[..., Any]:
    def method(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        from backedge.probe.shadow.savers import shadow_of

        return getattr(shadow_of(saver), name)(*args, **kwargs)

    return method


def _disarm(stand_in: Callable[..., Any], kind: Any) -> None:
    """Skips a class's upkeep, and has its `from_conn_string` give a stand-in that needs no database."""
    for name in (prefix + each for each in _UPKEEP for prefix in ("", "a")):
        if name in vars(kind):
            setattr(kind, name, Skipped)
    opener = getattr(vars(kind).get("from_conn_string"), "__func__", None)
    if opener and (inspect.isgeneratorfunction(body := inspect.unwrap(opener)) or inspect.isasyncgenfunction(body)):
        kind.from_conn_string = classmethod(lambda *args, **kwargs: stand_in(partial(opener, *args, **kwargs)))


def _unconnected_saver(opening: partial[Any]) -> Any:
    from backedge.probe.shadow.savers import unconnected

    return unconnected(opening)


def _late_store(opening: partial[Any]) -> Any:
    from backedge.probe.shadow.stores import LateStore

    return LateStore(opening)
