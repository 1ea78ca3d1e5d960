"""Where Backedge keeps its own files."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("BACKEDGE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("backedge")


def default_store() -> Path:
    return home() / "backedge.db"
