import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from backedge.store.format import create_store, open_store


@pytest.fixture
def file(tmp_path):
    """A new store, open for writing."""
    create_store(tmp_path / "store.db")
    with closing(open_store(tmp_path / "store.db")) as opened:
        yield opened


class Disk:
    """A real file system of 8 MB, which only the processes that `run` starts have mounted."""

    def __init__(self, folder, pid):
        self.folder, self._pid = folder, pid
        self.files = Path(f"/proc/{pid}/root{folder}")
        """The same folder, as this process reaches it."""

    def run(self, *arguments):
        enter = ["nsenter", f"--target={self._pid}", "--user", "--mount", "--preserve-credentials"]
        command = [*enter, sys.executable, "-m", "backedge", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"BACKEDGE_HOME": self.folder})

    @property
    def free(self):
        return shutil.disk_usage(self.files).free

    def fill(self, leaving=0):
        (self.files / "filler").unlink(missing_ok=True)
        (self.files / "filler").write_bytes(bytes(self.free - leaving))


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=8m none "$0" && echo mounted && read -r _'
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs Linux's namespaces, to mount a small disk")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a disk in a namespace")
        yield Disk(str(folder), holder.pid)
