"""Backedge, a terminal debugger for LangGraph. `trace` gives a test the steps and findings of a run."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backedge.tracing import Trace, trace

__all__ = ["Trace", "trace"]


def __getattr__(name: str) -> object:
    """They import LangGraph, which every command would otherwise wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'backedge' has no attribute {name!r}")
    from backedge import tracing

    return getattr(tracing, name)
