"""Reads the user's config file."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from backedge.base.paths import HOME_VARIABLE, home
from backedge.errors import BackedgeError

_MAX_BYTES = 100_000


@dataclass(frozen=True)
class Config:
    """What the user's config file chooses."""

    keys: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The keys that the user chose, as they were written, by command id."""


def config_path() -> Path:
    if os.environ.get(HOME_VARIABLE):
        return home() / "config.toml"
    import platformdirs  # It is slow to import, and most commands need only `read_toml`.

    return platformdirs.user_config_path("backedge") / "config.toml"


def read_toml(path: Path, limit: int) -> dict[str, Any]:
    """Reads a TOML file of at most `limit` bytes. A missing file counts as empty."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise BackedgeError(f"{path} is larger than {limit:,} bytes, which is the limit for a config.")
        return tomllib.loads(data.decode("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise BackedgeError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BackedgeError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BackedgeError(f"{path} is not valid TOML: {error}.") from error


def read_config(path: Path) -> Config:
    tables = read_toml(path, _MAX_BYTES)
    keys = tables.pop("keys", {})
    if tables or not isinstance(keys, dict):
        raise BackedgeError(f"{path}: {next(iter(tables), 'keys')!r} is not a setting. Keys go under the line [keys].")
    return Config(_keys(keys, "", path))


def _keys(table: dict[str, Any], prefix: str, path: Path) -> dict[str, tuple[str, ...]]:
    """Joins nested tables into dotted names, so that `run.step = …` and `"run.step" = …` name one command."""
    found: dict[str, tuple[str, ...]] = {}
    for name, value in table.items():
        keys = value if isinstance(value, list) else [value]
        if isinstance(value, dict):
            more = _keys(value, f"{prefix}{name}.", path)
        elif all(isinstance(key, str) for key in keys):
            more = {prefix + name: tuple(keys)}
        else:
            raise BackedgeError(f'{path}: {prefix}{name} takes a key in quotes, or a list such as ["s", "f10"].')
        if twice := found.keys() & more.keys():
            raise BackedgeError(f"{path}: {min(twice)} is given twice.")
        found |= more
    return found
