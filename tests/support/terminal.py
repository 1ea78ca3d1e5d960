"""Runs the installed command on a pseudo-terminal, as a person would."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path

from support.warm import start_backedge

PATIENCE = 60
LEAVE_ALTERNATE_SCREEN = "\x1b[?1049l"
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


class Terminal:
    """A context manager. It reads the stream of output, and does not model the screen."""

    def __init__(self, *arguments, size=(80, 24), env=None, command=None):
        """`command` is another program to run in its place."""
        self._master, self._slave = pty.openpty()
        fcntl.ioctl(self._slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self._modes = termios.tcgetattr(self._slave)
        self._output = bytearray()
        self._seen = 0
        inherited = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES")}
        env = {**inherited, "TERM": "xterm-256color", **(env or {})}
        if command:
            self.process = subprocess.Popen(command, env=env, stdin=self._slave, stdout=self._slave, stderr=self._slave)
        else:
            self.process = start_backedge(arguments, [self._slave] * 3, env)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    @property
    def output(self):
        return self._output.decode(errors="replace")

    @property
    def plain_output(self):
        return _ESCAPES.sub("", self.output)

    @property
    def is_restored(self):
        return termios.tcgetattr(self._slave) == self._modes and LEAVE_ALTERNATE_SCREEN in self.output

    def send(self, keys):
        self._seen = len(self._output)
        os.write(self._master, keys.encode())

    def hang_up(self, *, signals):
        """As when an SSH connection drops. Returns the exit status."""
        with Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), self._master)
        if signals:
            self.process.send_signal(signal.SIGHUP)
        return self.process.wait(PATIENCE)

    def expect(self, text):
        """Wait until a text has been drawn since the last keys were sent."""
        self.read_until(lambda: text in self._drawn(), repr(text))

    def wait(self):
        """The exit status."""
        self.read_until(lambda: self.process.poll() is not None, "the exit")
        while self._read(0):
            pass
        return self.process.returncode

    def read_until(self, holds, what):
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < deadline, f"Gave up waiting for {what}:\n{self._drawn()[-3000:]}"
            self._read(0.1)

    def _drawn(self):
        return _ESCAPES.sub("", self._output[self._seen :].decode(errors="replace"))

    def _read(self, timeout):
        if select.select([self._master], [], [], timeout)[0]:
            with suppress(OSError):
                self._output += os.read(self._master, 65536)
                return True
        return False
