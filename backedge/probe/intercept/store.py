"""Records and answers the calls of the long-term store, and keeps a replay from writing to the program's own."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from types import FrameType
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, PutOp

from backedge.model.notes import new_id
from backedge.model.verdicts import IS_SCRATCH, USED_THE_STORE
from backedge.probe.code.failures import message_of
from backedge.probe.durable import is_durable
from backedge.probe.intercept.basis import keep_checksums
from backedge.probe.intercept.calls import said
from backedge.probe.intercept.exchange import Exchange
from backedge.probe.intercept.freezing import UnrecordableError, freeze, thaw
from backedge.probe.internals.calls import wrap_methods
from backedge.probe.run import outside
from backedge.probe.run.scopes import Scope, current_scope, going_out, is_going_out
from backedge.probe.serde import captured
from backedge.probe.usercode import is_plumbing

_METHODS = ("get", "search", "put", "delete", "list_namespaces", "batch")
_IN_MEMORY = "langgraph.store.memory"
_ITEMS_FIELDS = ("namespace", "key", "value", "score")


def intercept_store() -> None:
    """Call this as each run begins, since its store's class may be new."""
    wrappers = {name: partial(_intercepting, name, _call) for name in _METHODS}
    wrap_methods(BaseStore, wrappers | {f"a{name}": partial(_intercepting, name, _acall) for name in _METHODS})


def _intercepting(name: str, handler: Callable[..., Any], original: Any) -> Any:
    def method(store: BaseStore, /, *args: Any, **kwargs: Any) -> Any:
        if name == "batch" and args:  # Its operations may come from a generator.
            args = (list(args[0]), *args[1:])
        scope = None if is_going_out() else current_scope() or _outside(store)
        call = scope and scope.task.run.guarded(_StoreCall.begin, scope, name, original, store, args, kwargs)
        if scope and not call:
            outside.drop(scope)
        return handler(call) if call else original(store, *args, **kwargs)

    return method


def _outside(store: BaseStore) -> Scope | None:
    """Outside nodes, a store in memory is just the program's data. Some stores pass their calls to a task of theirs."""
    caller: FrameType | None = sys._getframe(1)
    while caller and is_plumbing(caller.f_code.co_filename):
        caller = caller.f_back
    is_passed_on = caller and str(caller.f_globals.get("__name__")).startswith("langgraph")
    return outside.new_scope() if is_durable(type(store)) and not is_passed_on else None


class _StoreCall:
    """One call of a store's method by the program."""

    def __init__(self, scope: Scope, name: str, original: Any, bound: inspect.BoundArguments) -> None:
        store, *_ = bound.args
        arguments = dict(list(bound.arguments.items())[1:])
        if name == "batch":
            arguments = {"ops": [{type(op).__name__: op._asdict()} for op in arguments["ops"]]}
        values = {"prompt": said("input", [arguments]), "arguments": captured(arguments)}
        scope.must_run(USED_THE_STORE)
        self.exchange = Exchange(scope.start_call(new_id(), "store", name, values))
        keep_checksums(self.exchange.call, scope.task.run.secrets)
        self._name, self._original, self._bound = name, original, bound
        asker = scope.task.run.asker
        self.asks = bool(asker and asker.asking.keeps_data)
        module = type(store).__module__
        self._is_scratch = module.startswith("backedge.probe.host") or (
            module == _IN_MEMORY and not scope.task.run.is_hosted
        )
        """Whether the store ends with the replay. A test's own graph object outlives it."""
        self.exchange.unread = {IS_SCRATCH: "yes"} if self._is_scratch else {}
        self._writes = name in ("put", "delete") or any(isinstance(op, PutOp) for op in bound.arguments.get("ops", ()))

    @classmethod
    def begin(cls, scope: Scope, name: str, original: Any, store: Any, args: Any, kwargs: Any) -> _StoreCall | None:
        try:
            bound = _signature(original).bind(store, *args, **kwargs)
        except TypeError:  # The method itself will say so.
            return None
        return cls(scope, name, original, bound)

    @property
    def writes_anyway(self) -> bool:
        """Whether it is made although it was answered, so that the program can read back what it wrote."""
        return self._writes and self._is_scratch

    @property
    def is_dropped(self) -> bool:
        """Whether it is a put or a deletion that a replay keeps from the program's own store."""
        return self.asks and self._writes and not self._is_scratch and self._name != "batch"

    def make(self, *, is_answered: bool = False) -> Any:
        arguments = self._bound.arguments
        if is_answered and self._name == "put":  # To index it would call an embedding model.
            arguments["index"] = False
        if self.asks and self._writes and not self._is_scratch:
            # A read of the same key holds the place of each write, whose result nobody reads.
            arguments["ops"] = [GetOp(*op[:2], False) if isinstance(op, PutOp) else op for op in arguments["ops"]]
        return self._original(*self._bound.args, **self._bound.kwargs)

    @contextmanager
    def ending(self) -> Iterator[None]:
        exchange, error = self.exchange, None
        try:
            yield
        except BaseException as raised:
            error = message_of(raised)
            raise
        finally:
            exchange.run.guarded(exchange.task.end_call, exchange.call, error=error)

    def give(self, result: Any, *, is_answered: bool = False) -> Any:
        if not is_answered:
            self.exchange.keep(self._freeze, result)
        self.exchange.run.guarded(self._keep_reply, result)
        return result

    def _freeze(self, result: Any) -> Any:
        try:
            return freeze(result)
        except UnrecordableError as error:
            self.exchange.call.must_run(f"the {error} that it gave cannot be built from a recording")
            return None

    def _keep_reply(self, result: Any) -> None:
        """The reply has a message for each hit."""
        hits = result if isinstance(result, list) else [] if result is None else [result]
        self.exchange.call.values["reply"] = said("output", map(_shown, hits))


def _call(call: _StoreCall) -> Any:
    exchange = call.exchange
    with call.ending():
        if answer := call.asks and exchange.recorded():
            exchange.conclude(answer)
            if call.writes_anyway:
                with going_out():
                    call.make(is_answered=True)
            return call.give(exchange.built(thaw, answer.value), is_answered=True)
        with exchange.making():
            return call.give(None if call.is_dropped else call.make())


async def _acall(call: _StoreCall) -> Any:
    exchange = call.exchange
    with call.ending():
        if answer := call.asks and await exchange.arecorded():
            await exchange.aconclude(answer)
            if call.writes_anyway:
                with going_out():
                    await call.make(is_answered=True)
            return call.give(exchange.built(thaw, answer.value), is_answered=True)
        with exchange.making():
            return call.give(None if call.is_dropped else await call.make())


def _shown(hit: object) -> object:
    if not isinstance(hit, Item):
        return hit
    return {name: each for name in _ITEMS_FIELDS if (each := getattr(hit, name, None)) is not None}


@lru_cache(maxsize=256)
def _signature(method: Any) -> inspect.Signature:
    return inspect.signature(method)
