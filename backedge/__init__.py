"""Backedge, a terminal debugger for LangGraph. `trace` and `replay` bring its commands to a test."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backedge.api.replaying import Diverged, replay
    from backedge.api.tracing import Trace, trace

__all__ = ["Diverged", "Trace", "replay", "trace"]


def __getattr__(name: str) -> object:
    """They import LangGraph, which every command would otherwise wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'backedge' has no attribute {name!r}")
    from importlib import import_module

    return getattr(
        import_module("backedge.api.tracing" if name in ("Trace", "trace") else "backedge.api.replaying"), name
    )
