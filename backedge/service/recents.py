"""Remembers the inputs that the user gave each graph."""

from contextlib import closing
from typing import Any

from backedge.sources.address import open_notebook, prepare


def recent_inputs(target: str) -> list[Any]:
    """Returns the inputs that a target was last given, newest first."""
    notebook = open_notebook(prepare(None))
    if notebook is None:
        return []
    with closing(notebook):
        return notebook.recent_inputs(target)


def remember_input(target: str, value: Any) -> None:
    if notebook := open_notebook(prepare(None), writable=True):
        with closing(notebook):
            notebook.remember_input(target, value)
