"""Backedge, a terminal debugger for LangGraph. `trace` and `replay` bring its commands to a test."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backedge.api.replaying import Diverged, Incomplete, replay
    from backedge.api.tracing import Trace, trace

__all__ = ["Diverged", "Incomplete", "Trace", "replay", "trace"]


def __getattr__(name: str) -> object:
    """Imports the public names on first use, so that commands do not wait for them."""
    if name not in __all__:
        raise AttributeError(f"module 'backedge' has no attribute {name!r}")
    from importlib import import_module

    module = "tracing" if name in ("Trace", "trace") else "replaying"
    return getattr(import_module(f"backedge.api.{module}"), name)
