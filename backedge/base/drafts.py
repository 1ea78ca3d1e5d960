"""Writes a new file so that it appears whole, or nothing of it is left."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_WATCHDOG = 'trap "" HUP INT TERM; read _; exec rm -rf -- "$0"'


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yields where to write. That file then gets the name `path`, or FileExistsError is raised if this is taken.

    A watchdog removes the draft's folder when its input closes, and so even if this process is killed.
    """
    folder = path.absolute().parent / f".backedge-{os.urandom(8).hex()}"
    command = ["/bin/sh", "-c", _WATCHDOG, str(folder)]
    quiet, tools = subprocess.DEVNULL, {"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=tools, start_new_session=True
    ):
        folder.mkdir(mode=0o700)
        yield (draft := folder / path.name)
        os.link(draft, path)
