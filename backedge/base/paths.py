"""Where Backedge keeps its own files."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

HOME_VARIABLE = "BACKEDGE_HOME"


def home() -> Path:
    if chosen := os.environ.get(HOME_VARIABLE):
        return Path(chosen).expanduser().absolute()
    import platformdirs  # A project's Python may lack it, and is always given the variable.

    return platformdirs.user_data_path("backedge")


def default_store() -> Path:
    return home() / "backedge.db"


def is_default_store(path: Path) -> bool:
    return path.resolve() == default_store().resolve()


@contextmanager
def scratch_home(variables: Mapping[str, str] | None = None) -> Iterator[None]:
    """Sends Backedge's files to a temporary folder, and sets any other `variables`, until the block ends."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="backedge-") as folder:
        chosen = {**(variables or {}), HOME_VARIABLE: folder}
        previous = {name: os.environ[name] for name in chosen if name in os.environ}
        os.environ.update(chosen)
        try:
            yield
        finally:
            for name in chosen:
                os.environ.pop(name, None)
            os.environ.update(previous)


def digest(text: str) -> str:
    """Returns a short name for an address or a target, which may be long or hold a password."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
