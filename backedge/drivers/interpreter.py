"""Chooses the Python that hosts a graph: the project's own, where it has one."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.model.location import Location

OLDEST_PYTHON = (3, 10)
OLDEST_LANGGRAPH = (0, 6)
_TIMEOUT_SECONDS = 20
# Any Python can run this, however old. It imports none of LangGraph, and nothing from the working folder.
_PRINT_VERSIONS = """
import sys
sys.path = [folder for folder in sys.path if folder]
try:
    from importlib.metadata import version
    found = version("langgraph")
except ImportError:
    found = ""
print("versions: %d.%d %s" % (sys.version_info[0], sys.version_info[1], found))
"""


def choose(named: str | None, location: Location) -> str:
    """Returns the executable: the one that the user named, or else the first candidate that has LangGraph."""
    if location.bundled:
        return sys.executable
    if named:
        python = executable(named)
        return _checked(python, *_versions(python))
    for environment in _environments(location):
        if environment.resolve() == Path(sys.prefix).resolve():
            break
        python = str(environment / "bin" / "python")
        # A link that leads nowhere is a broken environment, and to pass over it would hide that.
        if os.path.lexists(python) and all(versions := _versions(python)):
            return _checked(python, *versions)
    return sys.executable


def executable(given: str) -> str:
    """Returns the absolute path for an executable, an environment's folder, or a command such as `python3.12`."""
    path = Path(given).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else os.path.expanduser(given))  # noqa: PTH111
    if found is None:
        raise BackedgeError(f"--python {given} is neither an executable nor an environment's folder.")
    return str(Path(found).absolute())  # To follow the link would leave the environment.


def _environments(location: Location) -> Iterator[Path]:
    yield from (Path(os.environ[name]).absolute() for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name))
    start = Path(location.folder or (Path(location.module).parent if location.is_file else Path.cwd()))
    yield from [folder / ".venv" for folder in (start, *start.parents) if (folder / ".venv").is_dir()][:1]


def _versions(python: str) -> tuple[str, str]:
    """Returns those of Python and LangGraph. The second is empty where LangGraph is not installed."""
    try:
        done = subprocess.run(
            [python, "-c", _PRINT_VERSIONS],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        problem = f"cannot be run: {error.strerror}"
    except subprocess.TimeoutExpired:
        problem = f"did not answer in {_TIMEOUT_SECONDS} seconds"
    else:
        if answer := re.search(r"^versions: (\S+) (\S*)$", done.stdout, re.MULTILINE):
            return answer[1], answer[2]
        last_line = one_line(done.stderr.strip().rpartition("\n")[2])
        problem = f"does not work as a Python{last_line and ': '}{last_line}"
    raise BackedgeError(f"{python} {problem}. --python chooses another.")


def _checked(python: str, version: str, langgraph: str) -> str:
    for name, found, oldest in (("Python", version, OLDEST_PYTHON), ("LangGraph", langgraph, OLDEST_LANGGRAPH)):
        if tuple(map(int, re.findall(r"\d+", found))) < oldest:
            has = f"{name} {found}" if found else f"no {name}"
            raise BackedgeError(
                f"{python} has {has}, and Backedge needs {oldest[0]}.{oldest[1]} or later. --python chooses another."
            )
    return python
