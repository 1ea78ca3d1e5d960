"""Reads a TARGET, as far as that needs none of the user's code."""

import json
import os
import pkgutil
from pathlib import Path
from typing import Any

from backedge.base.text import one_line
from backedge.errors import AmbiguousTargetError, BackedgeError
from backedge.model.location import Location
from backedge.project.catalogue import CATALOGUE
from backedge.project.files import read_json, read_variables
from backedge.project.showcase import Showcase

EXAMPLE = "example:"
PROJECT_FILE = "langgraph.json"
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
_FORMS = (
    "A target is file.py:name, package.module:name, langgraph.json[:name], a folder that holds one, or example:NAME. "
    "`backedge exec -- COMMAND` debugs a program as it is."
)


def normalise(target: str) -> str:
    """Returns the same target whatever the working folder, since stored threads name their graph by it."""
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
        raise BackedgeError(f"{path} does not exist. {_FORMS}")
    if path.suffix == ".json" and name is None and len(graphs := _read_project(path)["graphs"]) == 1:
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
    """Returns `graph.py:agent` for a file, and the graph's own name for an example or a project."""
    place, name = _split(target)
    if name and (target.startswith(EXAMPLE) or place.endswith(".json")):
        return name
    return Path(place).name + (f":{name}" if name else "")


def locate(target: str) -> Location:
    """Says where the code of a normalised target is."""
    if showcase := showcase_of(target):
        return Location(*_split(showcase.factory), bundled=True)
    place, name = _split(target)
    if place.endswith(".json"):
        try:
            return _locate_in_project(Path(place), name)
        except UnicodeEncodeError as error:
            raise BackedgeError(
                f"{place}, or its env file, has text that {error.encoding} cannot spell. Use a UTF-8 locale."
            ) from error
    _refuse_javascript(place)
    return Location(place, name, (str(Path.cwd()),))


def _locate_in_project(file: Path, name: str | None) -> Location:
    project = _read_project(file)
    graphs, folder = project["graphs"], file.parent
    targets = tuple(f"{file}:{each}" for each in graphs)
    if name not in graphs:
        problem = f"{file} has no graph {name!r}." if name else f"{file} has {len(graphs)} graphs."
        raise AmbiguousTargetError(problem, targets)
    spec = graphs[name].get("path") if isinstance(graphs[name], dict) else graphs[name]
    if not isinstance(spec, str) or not spec.strip(":") or not spec.isprintable():
        raise _misshapen(file, name, graphs[name], '"./file.py:name", or an object with such a "path"')
    place, attribute = _split(spec)
    _refuse_javascript(place)
    env, notices = _variables(file, project.get("env"))
    embedder, fields = _store_index(project, folder)
    return Location(
        module=place if _is_module(place) else str((folder / place).resolve()),
        name=attribute,
        paths=_import_paths(folder, project.get("dependencies")),
        folder=str(folder),
        env=env,
        notices=tuple(notices),
        graph_id=name,
        siblings=targets if len(targets) > 1 else (),
        store_embedder=embedder,
        store_fields=fields,
    )


def _store_index(project: dict[str, Any], folder: Path) -> tuple[str, tuple[str, ...]]:
    """Returns the embedder and the fields that a project names for its store."""
    match project.get("store"):
        case {"index": {"embed": str(embed), **settings}}:
            fields = settings.get("fields")
            return str(folder / embed) if ".py:" in embed else embed, tuple(map(str, fields)) if isinstance(
                fields, list
            ) else ()
    return "", ()


def _import_paths(folder: Path, dependencies: object) -> tuple[str, ...]:
    """Returns the folders that a project's local dependencies would put on the path if they were installed."""
    local = [folder / each for each in dependencies if isinstance(each, str)] if isinstance(dependencies, list) else []
    paths = [path.resolve() for each in (*local, folder) for path in (each / "src", each) if path.is_dir()]
    return tuple(dict.fromkeys(map(str, paths)))


def _variables(file: Path, env: object) -> tuple[dict[str, str], list[str]]:
    """Returns the variables that a project's `env` gives, and what the user should know about them."""
    if isinstance(env, str):
        source = file.parent / env
        if not source.is_file():
            return {}, [f"{file.name} names the env file {source}, which does not exist."]
        variables, unread = read_variables(source)
        notices = [f"Line {line} of {source} is not NAME=value, and was skipped." for line in unread[:5]]
    elif isinstance(env, dict):
        source, variables, notices = file, {name: str(value) for name, value in env.items() if value is not None}, []
    elif not env:
        return {}, []
    else:
        return {}, [f'"env" in {file} is neither a path nor an object, and was skipped.']
    for name, value in variables.items():
        if not name or "=" in name or b"\0" in os.fsencode(name + value):
            raise BackedgeError(f"{source}: {one_line(name, 40)!r} cannot be set. Check that the file is UTF-8 text.")
    return variables, notices


def _read_project(file: Path) -> dict[str, Any]:
    project = read_json(file)
    graphs = project.get("graphs") if isinstance(project, dict) else None
    if not graphs:
        raise BackedgeError(f'{file} lists no graphs. It needs "graphs": {{"name": "./file.py:graph"}}.')
    if not isinstance(graphs, dict):
        raise _misshapen(file, "graphs", graphs, 'an object, such as {"name": "./file.py:graph"}')
    return dict(project)


def _misshapen(file: Path, key: str | None, value: object, expected: str) -> BackedgeError:
    quoted = one_line(json.dumps({key: value}, ensure_ascii=False)[1:-1], 80)
    return BackedgeError(f"{file} has {quoted}. That must be {expected}.")


def _split(target: str) -> tuple[str, str | None]:
    place, colon, name = target.rpartition(":")
    return (place, name or None) if colon and "/" not in name else (target, None)


def _is_module(place: str) -> bool:
    return not place.endswith((".py", ".json", *_JAVASCRIPT)) and all(map(str.isidentifier, place.split(".")))


def _refuse_javascript(place: str) -> None:
    if place.endswith(_JAVASCRIPT):
        raise BackedgeError(f"{place} is a JavaScript graph. Backedge runs Python; `backedge attach` reaches a server.")
