"""Spells exceptions as plain data, and builds them again, of classes that the program has imported by itself."""

import sys
from contextlib import suppress
from typing import Any

from backedge.probe.code.holdings import users_file
from backedge.probe.intercept.freezing import UnrecordableError, freeze, thaw
from backedge.probe.intercept.redaction import HTTP_CLIENTS, header_bytes, kept_body, kept_headers, safe_url
from backedge.probe.internals.calls import subclasses

_OF_OS_ERRORS = ("filename", "filename2")


def freeze_error(error: BaseException, *, with_cause: bool = True) -> dict[str, Any]:
    attributes = {name: value for name, value in vars(error).items() if not name.startswith("__")}
    attributes |= {
        name: getattr(error, name) for name in _OF_OS_ERRORS if isinstance(error, OSError) and getattr(error, name)
    }
    responses = {name: value for name, value in attributes.items() if _client_of(value, "Response")}
    requests = {name: value for name, value in attributes.items() if _client_of(value, "Request")}
    others = {name: value for name, value in attributes.items() if name not in responses | requests}
    cause = error.__cause__ if with_cause and isinstance(error.__cause__, Exception) else None
    return {
        "classes": [[kind.__module__, kind.__qualname__] for kind in type(error).__mro__],
        "text": str(error),
        "args": freeze(list(error.args), exact=False),
        "attributes": freeze(others, exact=False),
        "responses": {name: _freeze_response(response) for name, response in responses.items()},
        "requests": {name: _freeze_request(request) for name, request in requests.items()},
        "cause": cause and freeze_error(cause, with_cause=False),
    }


def thaw_error(data: dict[str, Any]) -> Exception:
    """No constructor runs. Where the program lacks the class, one of that name is made from the nearest that it has."""
    (module, name), text = data["classes"][0], str(data["text"])
    attributes = thaw(data["attributes"])
    with suppress(KeyError):  # The program has not imported the HTTP client, and so has no use for its objects.
        attributes |= {key: _thaw_request(each) for key, each in data["requests"].items()}
        attributes |= {key: _thaw_response(each) for key, each in data["responses"].items()}
    spelling = {"__module__": str(module), "__str__": lambda _: text}
    for index, kind in enumerate([*(_imported(*each) for each in data["classes"]), Exception]):
        for is_itself in (True, False) if index == 0 else (False,):
            with suppress(Exception):  # Some classes cannot be made bare, or be extended.
                built: Any = kind if is_itself else type(name.rpartition(".")[2], (kind,), spelling)  # type: ignore[arg-type]
                args = thaw(data["args"])
                native = next(each for each in built.__mro__ if each.__module__ == "builtins")
                error: Exception = native.__new__(built, *args)
                native.__init__(error, *args)
                for key, value in attributes.items():
                    if key in _OF_OS_ERRORS and isinstance(error, OSError):
                        setattr(error, key, value)
                    else:
                        vars(error)[key] = value
                if str(error) == text:
                    error.__cause__ = data["cause"] and thaw_error(data["cause"])
                    return error
    raise ValueError(f"{name} cannot be built")


def is_faithful(data: dict[str, Any], error: Exception) -> bool:
    """A program goes by the class of a library's error, and by all that its own holds."""
    try:
        if users_file(type(error)):
            freeze([error.args, {name: value for name, value in vars(error).items() if name in data["attributes"]}])
    except UnrecordableError:
        return False
    return type(thaw_error(data)) is type(error)


def _imported(module: str, name: str) -> type | None:
    """Looks among the classes that exist, since even reading a module's attribute may import another."""
    named = [kind for kind in subclasses(Exception) if kind.__qualname__ == name and not _is_stand_in(kind)]
    # The same file is `__main__` as a command, and has its own name as a target.
    alike = (kind for kind in named if "__main__" in (module, kind.__module__))
    return next((kind for kind in reversed(named) if kind.__module__ == module), None) or next(alike, None)


def _is_stand_in(kind: type) -> bool:
    """Says whether `thaw_error` made this class."""
    return getattr(vars(kind).get("__str__"), "__module__", None) == __name__


def _client_of(value: Any, kind: str) -> str | None:
    clients = (name for name in HTTP_CLIENTS if name in sys.modules)
    return next((name for name in clients if isinstance(value, getattr(sys.modules[name], kind))), None)


def _freeze_request(request: Any) -> dict[str, Any]:
    return {"client": _client_of(request, "Request"), "method": request.method, "url": safe_url(request.url)}


def _freeze_response(response: Any) -> dict[str, Any]:
    frozen = {"client": _client_of(response, "Response"), "status": response.status_code, "body": "", "request": None}
    with suppress(RuntimeError):  # It has no request, or its body was never read.
        frozen["request"] = _freeze_request(response.request)
        frozen["body"] = kept_body(response.content, response.headers.get("content-type", ""))
    return frozen | {"headers": kept_headers(response)}


def _client(data: dict[str, Any]) -> Any:
    return sys.modules[data["client"] if data["client"] in HTTP_CLIENTS else ""]


def _thaw_request(data: dict[str, Any]) -> Any:
    return _client(data).Request(data["method"], data["url"])


def _thaw_response(data: dict[str, Any]) -> Any:
    request = data["request"] and _thaw_request(data["request"])
    return _client(data).Response(
        data["status"], headers=header_bytes(data["headers"]), content=data["body"], request=request
    )
