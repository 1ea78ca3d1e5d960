"""Reads typed JSON, and checks a value against a JSON Schema, in words that say what to change."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.model import Path
from backedge.model.values import listed
from backedge.model.wording import path_text

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = Mapping[str, Any]

_REFERENCE_HOPS = 16


class MisfitError(BackedgeError):
    """`path` leads to the part of the value that is wrong."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"{path_text(path) or 'The value'} {problem}.")
        self.path = path


def parse_json(text: str, path: Path = ()) -> Any:
    """Strict JSON: Python's own reader also lets NaN and Infinity through."""
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise MisfitError(path, f"is not JSON: {error}. Text needs double quotes") from error


def resolve(schema: Any, root: Schema) -> Schema:
    """Follows references within `root`. One that leads elsewhere, or nowhere, says nothing about the value."""
    for _ in range(_REFERENCE_HOPS):
        match schema:
            case {"$ref": str(reference), **beside}:
                schema = {**_pointed_at(reference, root), **beside}
            case {"allOf": [Mapping() as only], **beside}:
                schema = {**only, **beside}
            case Mapping():
                return schema
    return {}


def alternatives(schema: Any, root: Schema) -> list[Schema]:
    """The members of a union, or else the schema alone."""
    match resolve(schema, root):
        case {"oneOf": [_, *_] as members, **shared} | {"anyOf": [_, *_] as members, **shared}:
            return [_merged(shared, resolve(member, root)) for member in members]
        case {"type": [_, *_] as types, **shared}:
            return [{**shared, "type": each} for each in types]
        case single:
            return [single]


def properties(schema: Schema) -> Mapping[str, Any]:
    found = schema.get("properties")
    return {name: each for name, each in found.items() if isinstance(name, str)} if isinstance(found, Mapping) else {}


def required(schema: Schema) -> list[Any]:
    found = schema.get("required")
    return found if isinstance(found, list) else []


def check(value: Any, schema: Schema, at: Path = ()) -> None:
    """Raises `MisfitError`. `at` is where the value stands in a larger one."""
    if errors := _errors(value, schema):
        path, problem = _explained(errors[0])
        raise MisfitError((*at, *path), problem)


def one_of(options: Iterable[Any]) -> str:
    spelled = list(dict.fromkeys(map(_spelled, options)))
    return " or ".join(filter(None, [", ".join(spelled[:-1]), *spelled[-1:]]))


def _spelled(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False, default=repr), 40)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _pointed_at(reference: str, root: Schema) -> Schema:
    start, *keys = reference.split("/")
    found: Any = root if start == "#" else None
    for key in keys:
        found = found.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(found, Mapping) else None
    return found if isinstance(found, Mapping) else {}


def _merged(shared: Mapping[Any, Any], member: Schema) -> Schema:
    both = {"properties": {**properties(shared), **properties(member)}, "required": required(shared) + required(member)}
    return {**shared, **member, **(both if properties(shared) else {})}


def _errors(value: Any, schema: Schema) -> list[ValidationError]:
    from jsonschema import Draft202012Validator, validators
    from jsonschema.exceptions import UnknownType
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    def follow(validator: Any, reference: str, instance: Any, holder: Any) -> Iterator[ValidationError]:
        try:
            yield from Draft202012Validator.VALIDATORS["$ref"](validator, reference, instance, holder)
        except Unresolvable:
            return

    # Left to its default registry, jsonschema downloads whatever a `$ref` names.
    dialect = validators.extend(Draft202012Validator, {"$ref": follow})  # type: ignore[no-untyped-call]
    try:
        return list(dialect(schema, registry=Registry()).iter_errors(value))
    except (UnknownType, Unresolvable, re.error, TypeError, AttributeError, ValueError, RecursionError):
        return []  # LangGraph takes any dict as a schema. A broken one must not make its interrupt unanswerable.


def _explained(error: ValidationError) -> tuple[Path, str]:
    path, got = tuple(error.absolute_path), _spelled(error.instance)
    rule: Any = error.validator_value
    instance: Any = error.instance
    match error.validator:
        case "required":
            return (*path, next(name for name in rule if name not in instance)), "is required"
        case "type":
            return path, f"must be of type {' or '.join(listed(rule))}, not {got}"
        case "const" | "enum":
            return path, f"must be {one_of(_options(error))}, not {got}"
        case "oneOf" | "anyOf" if error.context:
            return _explained_union(error)
    return path, f"does not fit: {one_line(error.message, 300)}"


def _explained_union(error: ValidationError) -> tuple[Path, str]:
    """Speaks of the member that was meant: one whose type and tag the value has."""
    causes = error.context or []
    mistyped = [each for each in causes if each.validator == "type" and not each.relative_path]
    mistagged = [each for each in causes if each.validator == "const" and len(each.relative_path) <= 1]
    ruled_out = {each.relative_schema_path[0] for each in (*mistyped, *mistagged)}
    if meant := [each for each in causes if each.relative_schema_path[0] not in ruled_out]:
        return _explained(meant[0])
    first = (mistagged or mistyped)[0]
    if mistagged:
        wanted = one_of(each.validator_value for each in mistagged if each.path == first.path)
    else:
        wanted = "of type " + " or ".join(dict.fromkeys(name for e in mistyped for name in listed(e.validator_value)))
    return tuple(first.absolute_path), f"must be {wanted}, not {_spelled(first.instance)}"


def _options(error: ValidationError) -> list[Any]:
    return [error.validator_value] if error.validator == "const" else listed(error.validator_value)
