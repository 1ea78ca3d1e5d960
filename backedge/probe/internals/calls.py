"""The private API behind recording and answering calls: the methods in which a model or a tool does its work."""

import sys
from collections.abc import Awaitable, Callable, Mapping
from functools import cache, wraps
from inspect import iscoroutinefunction, unwrap
from types import CodeType, FrameType, FunctionType
from typing import Any

import langgraph.runtime
from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools.base import BaseTool, _format_output
from langgraph._internal._constants import CONFIG_KEY_RUNTIME, CONFIG_KEY_SCRATCHPAD, CONFIG_KEY_SEND, RESUME
from langgraph.pregel import _algo

from backedge.probe.reflection import subclasses
from backedge.probe.usercode import is_plumbing, is_users

Wrap = Callable[[Any], Any]
"""Makes the replacement of a method from the original."""

_WRAPPED = "_backedge_wrapped"


def wrap_models(whole: Wrap, awhole: Wrap, stream: Wrap, astream: Wrap) -> None:
    wrap_methods(BaseChatModel, {"_generate": whole, "_agenerate": awhole, "_stream": stream, "_astream": astream})


def wrap_tools(run: Wrap, arun: Wrap) -> None:
    wrap_methods(BaseTool, {"_run": run, "_arun": arun})


def wrap_methods(base: type, wrappers: Mapping[str, Wrap]) -> None:
    """Wraps these methods in each subclass that exists by now, and does nothing to one that is wrapped already.

    A method is wrapped where it is defined, because LangChain compares methods to see which a class has overridden.
    """
    for subclass in subclasses(base):
        for name, wrap in wrappers.items():
            _wrap_method(subclass, name, wrap)


def wrap_own_method(owner: type, name: str, wrap: Wrap) -> None:
    """Wraps a library's method in its class, unless a test's mock stands there, which is left to answer."""
    if _package_of(getattr(owner, name)) == _package_of(owner):
        _wrap_method(owner, name, wrap)


def is_mock(method: Any, *libraries: str) -> bool:
    """Says whether a test has put its own in the place of a method of these, which may be installed anywhere."""
    code = getattr(method, "__code__", None)
    if not isinstance(code, CodeType) or hasattr(method, "mock"):
        return True
    return _package_of(method) not in libraries and is_users(code.co_filename)


def _package_of(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _wrap_method(kind: type, name: str, wrap: Wrap) -> None:
    method = getattr(kind, name, None)
    if not isinstance(method, FunctionType) or getattr(method, _WRAPPED, None) is method:
        return
    if hasattr(method, "mock"):  # A test has put it there, and will ask it how it was called.
        return
    owner = next(each for each in kind.__mro__ if name in vars(each))
    if vars(owner)[name] is method:  # It is no static method.
        wrapper = wraps(method)(_as_async(wrap(method)) if iscoroutinefunction(method) else wrap(method))
        setattr(wrapper, _WRAPPED, wrapper)
        setattr(owner, name, wrapper)


def callers_run_manager() -> Any:
    """LangChain passes its run manager to few of these methods, but each of their callers has it by this name."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_plumbing(frame.f_code.co_filename):
        frame = frame.f_back
    return frame and frame.f_locals.get("run_manager")


def lacks_sync_form(runnable: Any) -> bool:
    held = vars(runnable)
    if held.get("afunc") or held.get("coroutine") or held.get("_atransform"):
        return not (held.get("func") or held.get("_transform"))
    if isinstance(runnable, BaseTool):
        return _is_stub(type(runnable)._run)
    return _is_stub(getattr(type(runnable), "_generate", None) or type(runnable).invoke)


def invocation_parameters(model: Any) -> dict[str, Any]:
    parameters: dict[str, Any] = model._get_invocation_params()
    return parameters


def content_for(result: Any, tool_call_id: str) -> Any:
    """Returns what a tool's result becomes in the message that answers the model."""
    message: Any = _format_output(result, None, tool_call_id, "", "success")
    return result if message is result else message.content


def writes_so_far() -> int:
    """Counts what the current task has written. A library's tool may write to the state without returning it."""
    return sum(channel != RESUME for channel, _ in [*getattr(_configurable().get(CONFIG_KEY_SEND), "__self__", ())])


@cache
def tap_reads(listener: Callable[[], None]) -> None:
    """Such a tool may also read the state without being given it."""
    original = _algo.local_read

    @wraps(original)
    def local_read(*args: Any, **kwargs: Any) -> Any:
        listener()
        return original(*args, **kwargs)

    _algo.local_read = local_read


@cache
def tap_context(listener: Callable[[Any], None]) -> None:
    """`get_runtime` gives a tool the run's context, however the program imported it."""
    original = langgraph.runtime.get_config  # type: ignore[attr-defined]

    @wraps(original)
    def get_config() -> Any:
        listener(run_context())
        return original()

    langgraph.runtime.get_config = get_config  # type: ignore[attr-defined]


def run_context() -> Any:
    return getattr(_configurable().get(CONFIG_KEY_RUNTIME), "context", None)


def run_config() -> Mapping[str, Any]:
    return var_child_runnable_config.get() or {}


def answers_so_far() -> list[Any]:
    """Returns the answers that the current task's calls of `interrupt()` will get."""
    if (scratchpad := _configurable().get(CONFIG_KEY_SCRATCHPAD)) is None:
        return []
    newest = scratchpad.get_null_resume(False)
    return [*scratchpad.resume, *([] if newest is None else [newest])]


def _is_stub(method: Any) -> bool:
    """Whether all that it does is raise."""
    names = set(unwrap(method).__code__.co_names)
    return bool(names) and names <= {"NotImplementedError", "RuntimeError"}


def _configurable() -> Mapping[str, Any]:
    configurable: Mapping[str, Any] = run_config().get("configurable", {})
    return configurable


def _as_async(method: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """`mock.patch`, for one, asks whether a method is a coroutine function."""

    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        return await method(*args, **kwargs)

    return wrapper
