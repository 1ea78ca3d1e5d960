"""Prepares the process for a project, and imports its code. That is done before LangGraph reads any variable."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from backedge.base.paths import HOME_VARIABLE, home
from backedge.errors import BackedgeError
from backedge.model.location import Location
from backedge.probe.usercode import claim, is_users


def prepare(location: Location) -> None:
    """Sets the project's variables and its working folder."""
    ours = str(home())  # The front end reads there, whatever the project says.
    os.environ.update({**location.env, HOME_VARIABLE: ours})
    if location.folder:
        os.chdir(location.folder)


def import_module(location: Location) -> ModuleType:
    """The project's folders join the path only now, so that its files cannot shadow what the host itself imports."""
    sys.path[:0] = location.paths
    if location.is_file:
        claim(location.module)
        return _import_file(Path(location.module))
    # The package is claimed before its import, so that an error in that has a traceback.
    if spec := importlib.util.find_spec(location.module.partition(".")[0]):
        for path in (spec.origin, *(spec.submodule_search_locations or ())):
            claim(path or "")
    try:
        return importlib.import_module(location.module)
    except ModuleNotFoundError as error:
        if error.name and f"{location.module}.".startswith(f"{error.name}."):
            raise BackedgeError(f"There is no file or module {location.module!r} here or in {sys.prefix}.") from error
        raise


def users_files() -> dict[str, int]:
    """Returns the user's source files that have been imported, each with its time of change."""
    names = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    paths = [Path(name) for name in names if isinstance(name, str) and name.endswith(".py") and is_users(name)]
    return {str(path): path.stat().st_mtime_ns for path in paths if path.is_file()}


def forget_fresh_bytecode(files: Mapping[str, int], since_ns: int) -> None:
    """Python matches cached bytecode by size and whole seconds, so a quick second edit would load as the first."""
    for name, changed_ns in files.items():
        if changed_ns // 10**9 >= since_ns // 10**9:
            with suppress(OSError):
                Path(importlib.util.cache_from_source(name)).unlink()


def _import_file(file: Path) -> ModuleType:
    """The module gets the name that the user's own program gives it, since checkpoints name classes by their module."""
    if not file.is_file():
        raise BackedgeError(f"{file} does not exist.")
    root = file.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root = root.parent
    sys.path.insert(0, str(root))
    sys.path.append(str(file.parent))  # As when the file is run as a script, but shadowing nothing.
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if _resolves_to(name, file):
        return importlib.import_module(name)
    name = f"_backedge_target_{file.stem.replace('.', '_')}"  # Its own name is taken, or is no module's.
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise BackedgeError(f"{file} is not a Python file.")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _resolves_to(name: str, file: Path) -> bool:
    """Only the top package is looked up, since asking about a module would import its parents."""
    top = name.partition(".")[0]
    spec = importlib.util.find_spec(top) if top.isidentifier() and top != "__main__" else None
    if spec is None or spec.origin is None:
        return False
    origin = Path(spec.origin).resolve()
    return origin == file or (origin.name == "__init__.py" and file.is_relative_to(origin.parent))
