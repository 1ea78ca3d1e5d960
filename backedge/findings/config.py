"""Reads which findings a project's config silences."""

import tomllib
from pathlib import Path
from typing import Any

from backedge.errors import BackedgeError
from backedge.findings.rules import checked_codes

_MAX_BYTES = 1_000_000
_EXAMPLE = 'ignore = ["state-bloat", "early-join:publish"]'


def project_ignores(folder: Path | None = None) -> frozenset[str]:
    """Returns the entries of the nearest config at or above a folder, which by default is the working one."""
    start = (folder or Path.cwd()).absolute()
    for each in (start, *start.parents):
        if (own := each / "backedge.toml").is_file():
            return _ignores(own, _read(own))
        if (shared := each / "pyproject.toml").is_file():
            tools = _read(shared).get("tool")
            return _ignores(shared, tools.get("backedge", {}) if isinstance(tools, dict) else {})
    return frozenset()


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise BackedgeError(f"{path} is larger than {_MAX_BYTES:,} bytes, which is the limit for a config.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BackedgeError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BackedgeError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BackedgeError(f"{path} is not valid TOML: {error}.") from error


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
