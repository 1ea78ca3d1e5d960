"""Runs the real command with a sandbox, as a user with no privileges, or on a system that forbids sandboxes."""

import sys
from functools import cache

from backedge.drivers.sandbox.sandbox import NoSandboxError, Sandbox
from backedge.probe.guard.rules import Rules
from support.postgres import unavailable

UNPRIVILEGED_ID = 4321
UNPRIVILEGED = ["unshare", f"--map-user={UNPRIVILEGED_ID}", f"--map-group={UNPRIVILEGED_ID}"]
_FORBID = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
"""The limit is that of the namespace which `unshare` has just made, and not the machine's."""
BACKEDGE = [sys.executable, "-P", "-m", "backedge"]


@cache
def _why_none():
    try:
        Sandbox(Rules()).close()
    except NoSandboxError as error:
        return str(error)
    return ""


def need_sandbox():
    if reason := _why_none():
        unavailable(f"This system has no sandbox. {reason}")


def without_sandbox():
    """Returns what to put before a command so that it can make no user namespace, as in many containers."""
    return [] if _why_none() else ["unshare", "--map-root-user", "sh", "-c", _FORBID, "sh"]
