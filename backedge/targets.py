"""Reads a TARGET as far as that needs none of the user's code."""

import json
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from backedge.catalogue import CATALOGUE
from backedge.errors import BackedgeError
from backedge.showcase import Showcase

EXAMPLE = "example:"
PROJECT_FILE = "langgraph.json"
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
_FORMS = "file.py:name, package.module:name, langgraph.json[:name], a folder that holds one, or example:NAME"


class AmbiguousTargetError(BackedgeError):
    def __init__(self, problem: str, choices: list[str]) -> None:
        super().__init__("\n  ".join([f"{problem} Choose one:", *choices]))
        self.choices = tuple(choices)


@dataclass(frozen=True)
class Location:
    """Where a graph's code is, and what it needs around it."""

    module: str | Path
    name: str | None
    paths: tuple[Path, ...] = ()
    """For `sys.path`."""
    folder: Path | None = None
    """To work in."""
    env: dict[str, str] | Path | None = None
    notices: tuple[str, ...] = ()


def normalise(target: str) -> str:
    """The same target, whatever the working folder: stored threads name their graph by it."""
    if target.startswith(EXAMPLE):
        showcase_of(target)
        return target
    place, name = _split(target)
    path = Path(place).expanduser()
    if path.is_dir() and ((path / PROJECT_FILE).is_file() or not _is_module(place) or not name):
        path /= PROJECT_FILE
    elif not path.is_file() and _is_module(place):
        return target
    if not path.is_file():
        raise BackedgeError(f"{path} does not exist. A target is {_FORMS}.")
    if path.suffix == ".json" and name is None and len(graphs := _project(path)["graphs"]) == 1:
        name = next(iter(graphs))
    return f"{path.resolve()}:{name}" if name else str(path.resolve())


def showcase_of(target: str) -> Showcase | None:
    if not target.startswith(EXAMPLE):
        return None
    name = target.removeprefix(EXAMPLE)
    if name not in CATALOGUE:
        raise BackedgeError(f"There is no example {name!r}. The examples are: {', '.join(CATALOGUE)}.")
    showcase: Showcase = pkgutil.resolve_name(CATALOGUE[name])
    return showcase


def display_name(target: str) -> str:
    """`graph.py:agent` for a file, and the graph's own name for an example or a project."""
    place, name = _split(target)
    if name and (target.startswith(EXAMPLE) or place.endswith(".json")):
        return name
    return Path(place).name + (f":{name}" if name else "")


def locate(target: str) -> Location:
    """For a normalised target."""
    if showcase := showcase_of(target):
        return Location(*_split(showcase.factory))
    place, name = _split(target)
    if place.endswith(".json"):
        return _in_project(Path(place), name)
    _refuse_javascript(place)
    return Location(Path(place) if Path(place).is_absolute() else place, name, (Path.cwd(),))


def _in_project(file: Path, name: str | None) -> Location:
    project = _project(file)
    graphs, folder = project["graphs"], file.parent
    if name not in graphs:
        problem = f"{file} has no graph {name!r}." if name else f"{file} has {len(graphs)} graphs."
        raise AmbiguousTargetError(problem, [f"{file}:{each}" for each in graphs])
    spec = graphs[name].get("path") if isinstance(graphs[name], dict) else graphs[name]
    if not isinstance(spec, str):
        raise BackedgeError(f'{file}: the graph {name!r} must be "./file.py:name", or an object with such a "path".')
    place, attribute = _split(spec)
    _refuse_javascript(place)
    dependencies = project.get("dependencies")
    local = [folder / each for each in dependencies if isinstance(each, str)] if isinstance(dependencies, list) else []
    # The server installs a local dependency, which for the usual layout puts its `src` on the path.
    paths = [path.resolve() for each in (*local, folder) for path in (each / "src", each) if path.is_dir()]
    env, notices = project.get("env"), []
    if isinstance(env, str) and not (env := folder / env).is_file():
        notices.append(f"{file.name} names the env file {env}, which does not exist.")
    if isinstance(project.get("store"), dict) and project["store"].get("index"):
        notices.append(f"The store's index in {file.name} is not built, so searches of the store are not ranked.")
    if not isinstance(env, Path):
        env = {str(key): str(value) for key, value in env.items()} if isinstance(env, dict) else None
    module = place if _is_module(place) else (folder / place).resolve()
    return Location(module, attribute, tuple(dict.fromkeys(paths)), folder, env, tuple(notices))


def _project(file: Path) -> dict[str, Any]:
    try:
        project = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise BackedgeError(f"Cannot read {file}: {error}.") from error
    if not isinstance(project, dict) or not isinstance(project.get("graphs"), dict) or not project["graphs"]:
        raise BackedgeError(f'{file} lists no graphs. It needs "graphs": {{"name": "./file.py:graph"}}.')
    return project


def _split(target: str) -> tuple[str, str | None]:
    place, colon, name = target.rpartition(":")
    return (place, name or None) if colon and "/" not in name else (target, None)


def _is_module(place: str) -> bool:
    return not place.endswith((".py", ".json", *_JAVASCRIPT)) and all(map(str.isidentifier, place.split(".")))


def _refuse_javascript(place: str) -> None:
    if place.endswith(_JAVASCRIPT):
        raise BackedgeError(f"{place} is a JavaScript graph. Backedge runs Python; `backedge attach` reaches a server.")
