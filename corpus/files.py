"""Reads the user's files, with errors that name the file and the cause."""

import json
from pathlib import Path

from backedge.errors import BackedgeError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BackedgeError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BackedgeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_json(path: Path) -> object:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise BackedgeError(f"{path} is not valid JSON: {error}.") from error
