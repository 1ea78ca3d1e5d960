"""What each part may import, checked in a fresh interpreter."""

import pkgutil
import subprocess
import sys

import pytest

import backedge

IMPORT_ALL = """
import importlib, pkgutil, sys
for name in sys.argv[1:]:
    module = importlib.import_module(name)
    for found in pkgutil.walk_packages(getattr(module, "__path__", []), name + "."):
        importlib.import_module(found.name)
print(*{name.partition(".")[0] for name in sys.modules})
"""
# The store's saver is LangGraph's to call, so only what the sources import of the store is held to this.
CORE = ["model", "history", "inputs", "sources.address", "layout", "debugger", "cli", "service", "tui.state"]


@pytest.mark.parametrize(
    ("parts", "banned"),
    [
        (CORE, {"textual", "langgraph", "langchain_core"}),
        (["probe"], {"textual"}),
        (["tui", "agent.asking"], {"langgraph", "langchain_core", "numpy"}),
    ],
)
def test_imports(parts, banned):
    command = [sys.executable, "-P", "-c", IMPORT_ALL, *(f"backedge.{part}" for part in parts)]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "backedge" in imported
    assert banned.isdisjoint(imported)


def test_no_module_takes_the_place_of_a_public_name():
    modules = {found.name for found in pkgutil.iter_modules(backedge.__path__)}
    assert modules.isdisjoint(backedge.__all__)
