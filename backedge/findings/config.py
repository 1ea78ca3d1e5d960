"""Reads which findings a project's config silences."""

from functools import lru_cache
from pathlib import Path

from backedge.errors import BackedgeError
from backedge.findings.rules import checked_codes
from backedge.project.config import read_toml

_MAX_BYTES = 1_000_000
_EXAMPLE = 'ignore = ["state-bloat", "early-join:publish"]'


def project_ignores() -> frozenset[str]:
    """Returns the entries of the nearest config at or above the working folder."""
    start = Path.cwd()
    for each in (start, *start.parents):
        for path in (each / "backedge.toml", each / "pyproject.toml"):
            if path.is_file():
                status = path.stat()
                return _read(path, (status.st_mtime_ns, status.st_size))
    return frozenset()


@lru_cache(maxsize=1)
def _read(path: Path, _revision: tuple[int, int]) -> frozenset[str]:
    """Each thread has a scan of its own, and parsing the file can cost more than scanning a short thread."""
    table = read_toml(path, _MAX_BYTES)
    if path.name == "backedge.toml":
        return _ignores(path, table)
    tools = table.get("tool")
    return _ignores(path, tools.get("backedge", {}) if isinstance(tools, dict) else {})


def _ignores(path: Path, table: object) -> frozenset[str]:
    if not isinstance(table, dict):
        raise BackedgeError(f"{path}: tool.backedge must be a table, with a line such as {_EXAMPLE}.")
    for key in sorted(table.keys() - {"ignore"}):
        advice = "This file needs no [tool.backedge] heading." if key == "tool" else f"The only one is {_EXAMPLE}."
        raise BackedgeError(f"{path}: Backedge has no setting {key!r}. {advice}")
    entries = table.get("ignore", [])
    if not (isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)):
        raise BackedgeError(f"{path}: ignore must be a list of texts, as in {_EXAMPLE}.")
    try:
        return checked_codes(entries)
    except BackedgeError as error:
        raise BackedgeError(f"{path}: {error}") from error
