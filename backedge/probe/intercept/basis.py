"""Digests what a tool's result depends on beside its arguments, so that a replay can tell if the tool has changed."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from backedge.model.checksums import checksums_in, checksums_of
from backedge.model.secrets import Secrets
from backedge.model.verdicts import CHECKSUMS, PYTHON
from backedge.probe.digests.reading import Fingerprint
from backedge.probe.run.open_call import OpenCall

Basis = dict[str, str | Callable[[], str]]

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_FRAMEWORKS_KEYS = ("__", "checkpoint_", "langgraph_", "ls_", "lc_", "x-")
_RUNS_KEYS = frozenset({"thread_id", "run_id", "assistant_id", "graph_id", "run_attempt", "created_by"})
"""These say which run it is, and count only for a tool that names them."""


def of_tool(fingerprint: Fingerprint) -> Basis:
    """The keys finish the sentence "its … changed". Bytecode can be compared only within one version of Python."""
    basis: Basis = {PYTHON: _PYTHON, "code": fingerprint.code, "helpers or values": fingerprint.digest}
    return basis | {"files": files} if (files := fingerprint.of_files) else basis


def of_config(config: Mapping[str, Any], fingerprint: Fingerprint) -> Basis:
    """Counts what the program put into a config, for any tool: a library that it calls may read it."""
    given = {**(config.get("metadata") or {}), **(config.get("configurable") or {})}
    own = {
        key: value
        for key, value in given.items()
        if key in fingerprint.words or not (key in _RUNS_KEYS or str(key).startswith(_FRAMEWORKS_KEYS))
    }
    return {"config": digest_of(own)}


def of_context(context: object) -> dict[str, str]:
    return {"context": digest_of(context)}


def keep_checksums(call: OpenCall, secrets: Secrets, left_out: Iterable[tuple[str, str]] = ()) -> None:
    """Lets a replay see a change to a secret in a call's arguments, or to one that was `left_out` of them."""
    arguments, sums = call.values["arguments"], checksums_of(left_out, secrets)
    call.basis[CHECKSUMS] = lambda: " ".join(sorted(sums | checksums_in(arguments, secrets)))


def digest_of(value: object) -> str:
    return Fingerprint(value, pins=False).digest
