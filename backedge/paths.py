"""Where Backedge keeps its own files."""

import os
from pathlib import Path

import platformdirs

HOME_VARIABLE = "BACKEDGE_HOME"


def home() -> Path:
    chosen = os.environ.get(HOME_VARIABLE)
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("backedge")


def default_store() -> Path:
    return home() / "backedge.db"
