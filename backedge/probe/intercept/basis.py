"""Digests what a tool's result depends on beside its arguments, so that a replay can tell if the tool has changed."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from backedge.model.verdicts import PYTHON
from backedge.probe.digests.reading import Fingerprint

Basis = dict[str, str | Callable[[], str]]

CONFIG_READERS = frozenset({"get_config", "ensure_config", "var_child_runnable_config"})
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_FRAMEWORKS_KEYS = ("__", "checkpoint_", "langgraph_", "ls_", "lc_", "x-")
_RUNS_KEYS = frozenset({"thread_id", "run_id", "assistant_id", "graph_id", "run_attempt", "created_by"})
"""These say which run it is, and count only for a tool that names them."""


def of_tool(fingerprint: Fingerprint) -> Basis:
    """The keys finish the sentence "its … changed". Bytecode can be compared only within one version of Python."""
    basis: Basis = {PYTHON: _PYTHON, "code": fingerprint.code, "helpers or values": fingerprint.digest}
    return basis | {"files": files} if (files := fingerprint.of_files) else basis


def of_config(config: Mapping[str, Any], fingerprint: Fingerprint) -> Basis:
    """Counts what the program put into a config, and not what LangGraph or its server did."""
    given = {**(config.get("metadata") or {}), **(config.get("configurable") or {})}
    own = {
        key: value
        for key, value in given.items()
        if key in fingerprint.words or not (key in _RUNS_KEYS or str(key).startswith(_FRAMEWORKS_KEYS))
    }
    return {"config": digest_of(own)}


def of_context(context: object) -> dict[str, str]:
    return {"context": digest_of(context)}


def digest_of(value: object) -> str:
    return Fingerprint(value, pins=False).digest
