"""Where Backedge keeps its own files."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

HOME_VARIABLE, SALT_VARIABLE = "BACKEDGE_HOME", "BACKEDGE_SALT"


def home() -> Path:
    if chosen := os.environ.get(HOME_VARIABLE):
        return Path(chosen).expanduser().absolute()
    import platformdirs  # A project's Python may lack it, and is always given the variable.

    return platformdirs.user_data_path("backedge")


def default_store() -> Path:
    return home() / "backedge.db"


def is_default_store(path: Path) -> bool:
    return path.resolve() == default_store().resolve()


def salt(*, is_kept: bool = True) -> str:
    """Returns a random text that stays with this user's files, where a new one `is_kept`. A probe is given it."""
    if given := os.environ.get(SALT_VARIABLE):
        return given
    path, new = home() / "salt", os.urandom(16).hex()
    with suppress(OSError):
        if is_kept and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(new)
    with suppress(OSError, ValueError):
        return path.read_text() or new
    return new


@contextmanager
def scratch_home(variables: Mapping[str, str] | None = None) -> Iterator[None]:
    """Sends Backedge's files to a temporary folder, and sets any other `variables`, until the block ends."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="backedge-") as folder:
        chosen = {**(variables or {}), HOME_VARIABLE: folder, SALT_VARIABLE: salt(is_kept=False)}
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
