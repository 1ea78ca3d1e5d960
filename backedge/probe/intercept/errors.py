"""Spells exceptions as plain data, and builds them again, of classes that the program has imported by itself."""

import re
import sys
from contextlib import suppress
from typing import Any

from backedge.probe.digests.objects import is_users_class
from backedge.probe.intercept.freezing import UnrecordableError, error_codec, freeze, thaw
from backedge.probe.intercept.redaction import Redactor, header_bytes
from backedge.probe.reflection import subclasses

_OF_OS_ERRORS = ("errno", "strerror", "filename", "filename2")
_CLIENTS = {"httpx": "Request", "httpx2": "Request", "requests": "PreparedRequest"}
"""The HTTP clients whose errors hold a request and a response, with the class of the first."""
_SENT = re.compile(r"(transfer|content)-encoding|content-length", re.IGNORECASE)
_DEEPEST = 4


def freeze_error(error: BaseException, depth: int = 0) -> dict[str, Any]:
    attributes = {name: value for name, value in vars(error).items() if not name.startswith("__")}
    attributes |= {
        name: getattr(error, name) for name in _OF_OS_ERRORS if isinstance(error, OSError) and getattr(error, name)
    }
    responses = {name: value for name, value in attributes.items() if _client_of(value, "Response")}
    requests = {name: value for name, value in attributes.items() if _client_of(value, "Request")}
    held: dict[Any, Any] = {**attributes, **dict(enumerate(error.args))}
    inner = {place: each for place, each in held.items() if isinstance(each, Exception) and depth < _DEEPEST}
    others = {name: value for name, value in attributes.items() if name not in responses | requests}
    cause = error.__cause__ if depth == 0 and isinstance(error.__cause__, Exception) else None
    return {
        "classes": [[kind.__module__, kind.__qualname__] for kind in type(error).__mro__],
        "text": str(error),
        "args": freeze(list(error.args), exact=False),
        "attributes": freeze(others, exact=False),
        "responses": {name: _freeze_response(response) for name, response in responses.items()},
        "requests": {name: _freeze_request(request) for name, request in requests.items()},
        "inner": [[place, freeze_error(each, depth + 1)] for place, each in inner.items()],
        "cause": cause and freeze_error(cause, depth + 1),
    }


def thaw_error(data: dict[str, Any]) -> Exception:
    """No constructor runs. Where the program lacks the class, one of that name is made from the nearest that it has."""
    (module, name), text = data["classes"][0], str(data["text"])
    attributes, args = thaw(data["attributes"]), thaw(data["args"])
    for place, inner in data.get("inner", ()):  # An attribute's name, or an argument's index.
        (attributes if isinstance(place, str) else args)[place] = thaw_error(inner)
    with suppress(KeyError):  # The program has not imported the HTTP client, and so has no use for its objects.
        attributes |= {key: _thaw_request(each) for key, each in data["requests"].items()}
        attributes |= {key: _thaw_response(each) for key, each in data["responses"].items()}
    spelling = {"__module__": str(module), "__str__": lambda _: text}
    for index, kind in enumerate([*(_imported(*each) for each in data["classes"]), Exception]):
        for is_itself in (True, False) if index == 0 else (False,):
            with suppress(Exception):  # Some classes cannot be made bare, or be extended.
                built: Any = kind if is_itself else type(name.rpartition(".")[2], (kind,), spelling)  # type: ignore[arg-type]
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
        if is_users_class(type(error)):
            held = [*error.args, *(value for name, value in vars(error).items() if name in data["attributes"])]
            freeze([each for each in held if not isinstance(each, Exception)])
    except UnrecordableError:
        return False
    return type(thaw_error(data)) is type(error)


def _freeze_as_value(error: Exception) -> dict[str, Any]:
    """Spells an exception that a result holds."""
    if not is_faithful(data := freeze_error(error), error):
        raise UnrecordableError(type(error).__name__)
    return data


error_codec.update(freeze=_freeze_as_value, thaw=thaw_error)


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
    for name, request_class in _CLIENTS.items():
        if isinstance(value, getattr(sys.modules.get(name), request_class if kind == "Request" else kind, ())):
            return name
    return None


def _freeze_request(request: Any) -> dict[str, Any]:
    url = Redactor.current().url(request.url or "")
    return {"client": _client_of(request, "Request"), "method": request.method, "url": url}


def _freeze_response(response: Any) -> dict[str, Any]:
    """The body is kept plain, so the headers that say how it was sent go."""
    client, redactor = _client_of(response, "Response"), Redactor.current()
    frozen = {"client": client, "status": response.status_code, "body": "", "request": None}
    with suppress(RuntimeError):  # It has no request, or its body was never read.
        frozen["request"] = response.request and _freeze_request(response.request)
        content = (response._content or b"") if client == "requests" else response.content  # Or requests would read it.
        frozen["body"] = redactor.response_body(content, response.headers.get("content-type", ""))
    if client == "requests":
        frozen["reason"], headers = response.reason, [*response.headers.items()]
    else:
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers.raw]
    return frozen | {"headers": redactor.response_headers([each for each in headers if not _SENT.fullmatch(each[0])])}


def _client(data: dict[str, Any]) -> Any:
    return sys.modules[data["client"] if data["client"] in _CLIENTS else ""]


def _thaw_request(data: dict[str, Any]) -> Any:
    if data["client"] != "requests":
        return _client(data).Request(data["method"], data["url"])
    request = _client(data).PreparedRequest()
    request.method, request.url = data["method"], data["url"]
    return request


def _thaw_response(data: dict[str, Any]) -> Any:
    request, body = data["request"] and _thaw_request(data["request"]), data["body"]
    if data["client"] != "requests":
        return _client(data).Response(
            data["status"], headers=header_bytes(data["headers"]), content=body, request=request
        )
    response = _client(data).Response()
    response.status_code, response.reason, response.request = data["status"], data["reason"], request
    response.url, response._content = request and request.url, body.encode() if isinstance(body, str) else body
    response.headers.update(data["headers"])
    return response
