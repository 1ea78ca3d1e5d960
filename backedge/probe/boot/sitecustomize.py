"""Python imports this as it starts, because Backedge has put this folder on PYTHONPATH.

It runs in every Python of the watched command, however old, and imports nothing until the program imports LangChain
or LangGraph, or binds a port. Only a replay begins sooner, to guard the command from its first line.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_HERE = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120
_PACKAGE = os.path.dirname(os.path.dirname(_HERE))  # noqa: PTH120


def register_backedge() -> None:
    """Makes this one package importable. The folder that holds it may hold libraries that the program must not see."""
    if "backedge" not in sys.modules:
        import importlib.util

        spec = importlib.util.spec_from_file_location("backedge", _PACKAGE + os.sep + "__init__.py")
        assert spec and spec.loader  # noqa: PT018
        sys.modules["backedge"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["backedge"])


def after_import(name: str, action: "Callable[[], object]") -> None:
    """Calls `action` as soon as the program has imported a module, without importing it."""
    if name in sys.modules:
        action()
    else:
        sys.meta_path.insert(0, _Finder(name, action))  # type: ignore[arg-type]


class _Finder:
    """Lets the usual finders find a module, and acts once its loader has run."""

    def __init__(self, name: str, action: "Callable[[], object]") -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != self._name:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []  # type: ignore[arg-type, comparison-overlap]
        others = (each for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)  # type: ignore[arg-type]
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec

    def imported(self) -> None:
        sys.meta_path[:] = [each for each in sys.meta_path if each is not self]  # type: ignore[comparison-overlap]
        self._action()


class _Loader:
    def __init__(self, loader: object, finder: _Finder) -> None:
        self._loader, self._finder = loader, finder

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: object) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[attr-defined]
        self._loader.exec_module(module)  # type: ignore[attr-defined]
        self._finder.imported()


def _call(function: str, *arguments: object) -> None:
    try:
        register_backedge()
        from backedge.probe import checkin

        getattr(checkin, function)(*arguments)
    except Exception as error:
        sys.stderr.write("backedge: this process is not recorded: " + repr(error) + "\n")


def _tell_ports(address: str) -> None:
    """A request to a server of the command's own may start a run, so a replay must not answer it."""
    socket = sys.modules["socket"]
    original = socket.socket.bind

    def bind(self: "socket.socket", where: object) -> None:  # type: ignore[name-defined]
        original(self, where)
        if self.family in (socket.AF_INET, socket.AF_INET6) and self.type == socket.SOCK_STREAM:
            _call("tell_port", address, self.getsockname()[1])

    socket.socket.bind = bind


def _start() -> None:
    address = os.environ.get("BACKEDGE_SOCKET", "")
    if address:
        after_import("socket", lambda: _tell_ports(address))
        after_import("langchain_core", lambda: _call("watch_clients"))
        after_import("langgraph.checkpoint.base", lambda: _call("watch_savers"))
        after_import("langgraph.store.base", lambda: _call("watch_stores"))
        after_import("langgraph.pregel", lambda: _call("check_in", address))
    if address and "BACKEDGE_GUARD" in os.environ:
        _call("guard", address)
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    # The program gets the `sitecustomize` that it would have had, if there is one.
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    _start()
