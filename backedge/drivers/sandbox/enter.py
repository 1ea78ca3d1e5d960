"""Enters a new sandbox, and becomes a command there. Backedge's Python runs this file by its path, with `-I -S`.

Usage: enter.py FOLDER SHARED_PATH... -- COMMAND...

FOLDER has the supervisor's socket. Shared paths are the real ones, and every other is a copy on write.
"""

import ctypes
import errno
import fcntl
import os
import signal
import socket
import stat
import struct
import sys
from contextlib import suppress

CONTROL, STAGE = "control", "stage"
"""The names, in the sandbox's folder, of the supervisor's socket and of an empty folder to mount on."""
FAILED = 126
SYSTEM_CALLS = {
    "x86_64": {"arch": 0xC000003E, "seccomp": 317, "connect": 42, "sendto": 44, "bind": 49, "execve": 59},
    "aarch64": {"arch": 0xC00000B7, "seccomp": 277, "connect": 203, "sendto": 206, "bind": 200, "execve": 221},
}

_NEW_USER, _NEW_NETWORK, _NEW_IPC, _NEW_MOUNTS = 0x10000000, 0x40000000, 0x08000000, 0x00020000
_BIND, _MOVE, _RECURSIVE, _UNBINDABLE, _PRIVATE = 0x1000, 0x2000, 0x4000, 0x20000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_LOAD, _IF_EQUAL, _RETURN, _ALLOW, _NOTIFY = 0x20, 0x15, 0x06, 0x7FFF0000, 0x7FC00000
_NUMBER_AT, _ARCH_AT, _SIXTH_ARGUMENT_AT = 0, 4, 56
_SHARED_MEMORY = "/dev/shm"
_LARGEST_IN_PROJECT, _LARGEST_ELSEWHERE = 2**28, 2**20
"""A file that no overlay can cover is copied up to this size, and is otherwise read-only."""

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int, action: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{action}: {os.strerror(ctypes.get_errno())}")
    return result


def system_call(action: str, *arguments: object) -> int:
    return _checked(_libc.syscall(*(ctypes.c_long(x) if isinstance(x, int) else x for x in arguments)), action)


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    _checked(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()), f"mounting {kind or source}")


class _Copy:
    """Builds a copy on write of the whole file system, in memory."""

    def __init__(self, stage: str) -> None:
        with open("/proc/self/mountinfo", "rb") as table:
            points = [os.fsdecode(row.split()[4].decode("unicode_escape").encode("latin-1")) for row in table]
        self._above_mounts = {parent for point in points for parent in _parents(point)}
        self._stage, self._root = stage, f"{stage}/root"
        self._layers = 0
        _mount("", "/", flags=_RECURSIVE | _PRIVATE)
        _mount("tmpfs", stage, "tmpfs")
        os.mkdir(self._root)
        _mount("tmpfs", self._root, "tmpfs")

    def build(self, shared: list[str]) -> None:
        self._folder("/")
        if os.path.isdir(_SHARED_MEMORY):  # It is the one part of /dev that programs write files to.
            _mount("tmpfs", self._root + _SHARED_MEMORY, "tmpfs")
            self._folder(_SHARED_MEMORY)
        # A write fails below a folder whose owner is not mapped here, unless that folder is the top of an overlay.
        used = [os.getcwd(), "/var/tmp", *(os.environ.get(name, "/") for name in ("HOME", "TMPDIR"))]
        tops = {_nearest_foreign(os.path.realpath(each)) for each in used if os.path.isdir(each)}
        for folder in sorted(tops - self._above_mounts - {_SHARED_MEMORY}):
            if os.path.dirname(folder) != "/":
                self._overlay(folder)
        _mount("", self._stage, flags=_UNBINDABLE)  # A shared folder may hold it.
        for path in shared:
            _mount(path, self._root + path, flags=_BIND | _RECURSIVE)

    def enter(self) -> None:
        folder = os.getcwd()
        os.chdir(self._root)
        _mount(".", "/", flags=_MOVE)
        os.chroot(".")
        os.chdir(folder)

    def _folder(self, path: str) -> None:
        if path == "/proc":
            _mount(path, self._root + path, flags=_BIND | _RECURSIVE)
        elif path in ("/dev", "/sys") or not os.access(path, os.X_OK | (os.R_OK if path in self._above_mounts else 0)):
            self._read_only(path)
        elif path not in self._above_mounts:
            self._overlay(path)
        else:  # The kernel overlays no folder that has a mount below it.
            for name in os.listdir(path):
                self._entry(os.path.join(path, name))
            _imitate(path, self._root + path)

    def _entry(self, path: str) -> None:
        copy = self._root + path
        largest = _LARGEST_IN_PROJECT if os.getcwd() in _parents(path) else _LARGEST_ELSEWHERE
        try:
            status = os.lstat(path)
        except OSError:  # It has just gone, or is another user's mount.
            return
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(copy)
            self._folder(path)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(path), copy)
        elif stat.S_ISSOCK(status.st_mode) or stat.S_ISFIFO(status.st_mode):
            os.mknod(copy, status.st_mode)
        elif stat.S_ISREG(status.st_mode) and status.st_size <= largest and os.access(path, os.R_OK | os.W_OK):
            with open(path, "rb") as old, open(copy, "wb") as new:
                new.write(old.read())
            _imitate(path, copy)
        else:
            os.mknod(copy)
            self._read_only(path)

    def _overlay(self, path: str) -> None:
        self._layers += 1
        upper, work = (f"{self._stage}/{name}{self._layers}" for name in ("upper", "work"))
        os.mkdir(upper)
        os.mkdir(work)
        _imitate(path, upper)
        handles = [os.open(each, os.O_PATH) for each in (path, upper, work)]  # A name may hold commas and colons.
        options = "userxattr,lowerdir={},upperdir={},workdir={}".format(*(f"/proc/self/fd/{each}" for each in handles))
        try:
            _mount("overlay", self._root + path, "overlay", options=options)
        except OSError:  # Some kinds of file system cannot be overlaid.
            self._read_only(path)
        for handle in handles:
            os.close(handle)

    def _read_only(self, path: str) -> None:
        _mount(path, self._root + path, flags=_BIND | _RECURSIVE)
        target, change = os.fsencode(self._root + path), struct.pack("4Q", _READ_ONLY, 0, 0, 0)
        system_call(f"protecting {path}", _MOUNT_SETATTR, _AT_CWD, target, _AT_RECURSIVE, change, len(change))


def _parents(path: str) -> list[str]:
    return [] if path == "/" else [os.path.dirname(path), *_parents(os.path.dirname(path))]


def _nearest_foreign(path: str) -> str:
    """Returns the innermost folder of a path whose owner or group is not this process's."""
    own = os.geteuid(), os.getegid()
    return next((each for each in (path, *_parents(path)) if (os.stat(each).st_uid, os.stat(each).st_gid) != own), "/")


def _imitate(path: str, copy: str) -> None:
    """Gives a copy the owner, times and mode of its original. If it stays this user's, they gain no right to write."""
    status = os.stat(path)
    with suppress(OSError):  # Only root can.
        os.chown(copy, status.st_uid, status.st_gid)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.chmod(copy, stat.S_IMODE(status.st_mode) & ~(0 if os.access(path, os.W_OK) else stat.S_IWUSR))


def _trap_system_calls() -> int:
    """Returns the descriptor on which a supervisor hears of each `connect`, `bind`, `execve` and addressed `sendto`."""
    numbers = SYSTEM_CALLS[os.uname().machine]
    program = [  # A jump gives how many rows to skip if the values are equal, and if they are not.
        (_LOAD, 0, 0, _ARCH_AT),
        (_IF_EQUAL, 0, 7, numbers["arch"]),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_EQUAL, 6, 0, numbers["connect"]),
        (_IF_EQUAL, 5, 0, numbers["bind"]),
        (_IF_EQUAL, 4, 0, numbers["execve"]),
        (_IF_EQUAL, 0, 2, numbers["sendto"]),
        (_LOAD, 0, 0, _SIXTH_ARGUMENT_AT),
        (_IF_EQUAL, 0, 1, 0),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _NOTIFY),
    ]
    rows = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in program))
    header = struct.pack("HP", len(program), ctypes.addressof(rows))
    action = "watching system calls"
    try:
        return system_call(action, numbers["seccomp"], _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, header)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return system_call(action, numbers["seccomp"], _SET_FILTER, _NEW_LISTENER, header)  # Linux before 5.19.


def _enter(folder: str, shared: list[str]) -> None:
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(f"{folder}/{CONTROL}")
        if _libc.unshare(_NEW_USER | _NEW_NETWORK | _NEW_IPC | _NEW_MOUNTS):
            raise OSError(errno.EPERM, f"this system forbids user namespaces ({errno.errorcode[ctypes.get_errno()]})")
        control.sendall(b".")  # Only a process outside can map every user, as root needs.
        if not control.recv(1):
            raise OSError(errno.EPERM, "this system forbids mapping a user into a namespace")
        with socket.socket() as link:
            fcntl.ioctl(link, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        copy = _Copy(f"{folder}/{STAGE}")
        copy.build([*shared, folder])
        copy.enter()
        socket.send_fds(control, [b"."], [_trap_system_calls()])


def main() -> None:
    # The command gets the signals and the environment that this process was given, before Python changed them.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        environment = dict(each.split(b"=", 1) for each in file.read().split(b"\0") if b"=" in each[1:])
    split = sys.argv.index("--")
    (folder, *shared), command = sys.argv[1:split], sys.argv[split + 1 :]
    try:
        _enter(folder, shared)
        os.execvpe(command[0], command, environment)
    except OSError as error:
        reason = ": ".join(os.fsdecode(each) for each in (error.filename, error.strerror) if each)
        print(f"The sandbox could not start: {reason}.", file=sys.stderr)
        sys.exit(FAILED)


if __name__ == "__main__":
    main()
