"""Where Backedge keeps its own files."""

import os
from pathlib import Path

HOME_VARIABLE = "BACKEDGE_HOME"


def home() -> Path:
    if chosen := os.environ.get(HOME_VARIABLE):
        return Path(chosen).expanduser().absolute()
    import platformdirs  # A project's Python may lack it, and is always given the variable.

    return platformdirs.user_data_path("backedge")


def default_store() -> Path:
    return home() / "backedge.db"
