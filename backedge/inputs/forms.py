"""Forms for JSON Schemas: which fields to show, and the value that their typed texts stand for."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from backedge.base.text import printable
from backedge.errors import BackedgeError
from backedge.inputs.validation import (
    MisfitError,
    Schema,
    alternatives,
    check,
    parse_json,
    properties,
    required,
    resolve,
)
from backedge.model import ABSENT, Path
from backedge.model.values import at, same
from backedge.model.wording import preview

Kind = Literal["text", "integer", "number", "choice", "message", "json"]

_KINDS: dict[str, Kind] = {"string": "text", "integer": "integer", "number": "number"}
_NESTING = 3
"""Objects deeper than this are typed as JSON. A schema may refer to itself."""


@dataclass(frozen=True)
class Field:
    path: Path
    """Empty where the field is the whole value."""
    kind: Kind
    required: bool = True
    nullable: bool = False
    default: Any = ABSENT
    about: str = ""
    options: tuple[Any, ...] = ()
    """Of a choice, whose text is the chosen option as JSON."""
    outline: str = ""
    """What a JSON field must hold."""

    def read(self, text: str) -> Any:
        """ABSENT for an optional field that is left blank."""
        if not text.strip():
            if self.required and not self.nullable:
                raise MisfitError(self.path, "is required")
            return None if self.required else ABSENT
        if self.kind == "text":
            return text
        if self.kind == "message":
            return [{"role": "user", "content": text}]
        if self.kind not in ("integer", "number"):
            return parse_json(text, self.path)
        with suppress(BackedgeError):
            if type(number := parse_json(text)) is int or (type(number) is float and self.kind == "number"):
                return number
        wanted = "a whole number" if self.kind == "integer" else "a number"
        raise MisfitError(self.path, f"must be {wanted}, not {preview(text, 40)}")

    def spell(self, value: Any) -> str:
        """The text that reads as `value`, where there is one."""
        if value is ABSENT or (value is None and self.required and self.nullable):
            return ""
        if self.kind not in ("text", "message"):
            return json_text(value) if self.kind != "choice" or value in self.options else ""
        text = at(value, (0, "content")) if self.kind == "message" else value
        return text if isinstance(text, str) and printable(text) == text else ""


@dataclass(frozen=True)
class Form:
    title: str
    fields: tuple[Field, ...]
    fixed: tuple[tuple[Path, Any], ...] = ()
    """What the schema leaves no choice about, such as the tag of a union's member."""
    schema: Schema = field(default_factory=dict)
    build: Callable[[str], Any] | None = None
    """Makes the value from the one text field."""

    @property
    def is_plain_text(self) -> bool:
        """What is typed is the value."""
        return not self.build and [(each.path, each.kind) for each in self.fields] == [((), "text")]

    @property
    def is_line(self) -> bool:
        """One thing to type, which needs no label."""
        match self.fields:
            case [Field(kind="message")] | [Field(kind="text", path=())]:
                return True
        return False

    def read(self, texts: Sequence[str]) -> Any:
        """The value of one text for each field. Raises `MisfitError`."""
        value = self._assemble([each.read(text) for each, text in zip(self.fields, texts, strict=True)])
        if self.schema:
            check(value, self.schema)
        return value

    def draft(self, texts: Sequence[str]) -> Any:
        """As much as is typed so far, to go on with as JSON. A text that does not read is kept as text."""
        values = []
        for each, text in zip(self.fields, texts, strict=True):
            try:
                values.append(each.read(text))
            except MisfitError:
                values.append(text or ABSENT)
        return self._assemble(values)

    def texts_for(self, value: Any) -> list[str] | None:
        """None unless the form can hold exactly this value."""
        if self.build:
            candidates = [[self.fields[0].spell(text)] for text in _strings(value)]
        else:
            candidates = [[each.spell(at(value, each.path)) for each in self.fields]]
        return next((texts for texts in candidates if same(self.draft(texts), value)), None)

    def _assemble(self, values: Sequence[Any]) -> Any:
        if self.build:
            return ABSENT if values[0] is ABSENT else self.build(values[0])
        whole: dict[str, Any] = {}
        for path, value in (*self.fixed, *zip((each.path for each in self.fields), values, strict=True)):
            if not path:
                return value
            holder = whole
            for key in path[:-1]:
                holder = holder.setdefault(key, {})
            if value is not ABSENT:
                holder[path[-1]] = value
        return whole


def forms_of(schema: Schema | None) -> list[Form]:
    """One for each member of a union. None at all where only JSON will do."""
    if not schema:
        return []
    members = alternatives(schema, schema)
    forms = [_form({"const": None} if each.get("type") == "null" else each, schema) for each in members]
    only_json = all([(each.path, each.kind) for each in form.fields] == [((), "json")] for form in forms)
    return [] if only_json else forms


def input_forms(schema: Schema | None) -> list[Form]:
    """A chat line comes first, where a message is all that the graph must have."""
    forms = forms_of(schema)
    if len(forms) == 1 and (message := next((each for each in forms[0].fields if each.kind == "message"), None)):
        others = [each for each in forms[0].fields if each is not message]
        chat = replace(forms[0], title="chat", fields=(replace(message, required=True),))
        if not any(each.required for each in others):
            return [chat, replace(forms[0], title="all fields")] if others else [chat]
    return forms


def is_chat(form: Form, schema: Schema | None) -> bool:
    """Whether the form is a line that makes a message, for a graph with this input schema."""
    if not form.is_line:
        return False
    made = form.draft(["hello"])
    return any(
        at(made, (name,)) is not ABSENT and _is_messages(each) for name, each in properties(schema or {}).items()
    )


def line_form(about: str = "", build: Callable[[str], Any] | None = None, *, required: bool = True) -> Form:
    return Form("text", (Field((), "text", required, about=about),), build=build)


def arguments_forms(arguments: Mapping[str, Any], schema: Schema) -> list[Form]:
    """Where a tool's schema is not known, its arguments keep the types that they have."""
    if properties(schema):
        return forms_of(schema)
    types = {str: "string", int: "number", float: "number", bool: "boolean"}
    guessed = {name: {"type": types[type(v)]} if type(v) in types else {} for name, v in arguments.items()}
    return forms_of({"type": "object", "properties": guessed})


def json_text(value: Any, indent: int | None = None) -> str:
    """JSON that is safe to show, and to edit."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return text if printable(text) == text else json.dumps(value, indent=indent)


def _form(member: Schema, root: Schema) -> Form:
    found = list(_parts(member, root, (), is_required=True))
    fields = tuple(each for each in found if isinstance(each, Field))
    fixed = tuple(each for each in found if not isinstance(each, Field))
    title = fixed[0][1] if fixed else member.get("title") or member.get("type") or "other"
    return Form(title if isinstance(title, str) else preview(title), fields, fixed, root)


def _parts(schema: Schema, root: Schema, path: Path, *, is_required: bool) -> Iterator[Field | tuple[Path, Any]]:
    if "const" in schema and (is_required or "default" in schema):
        yield path, schema["const"]
    elif properties(schema) and is_required and len(path) < _NESTING:
        for name, each in properties(schema).items():
            yield from _parts(resolve(each, root), root, (*path, name), is_required=name in required(schema))
    else:
        yield _field(schema, root, path, is_required=is_required)


def _field(schema: Schema, root: Schema, path: Path, *, is_required: bool) -> Field:
    members = alternatives(schema, root)
    real = [member for member in members if member.get("type") != "null"]
    options = [_options(member) for member in real]
    kind: Kind = "json"
    if _is_messages(schema):
        kind = "message"
    elif real and all(options):
        kind = "choice"
    elif len(real) == 1:
        kind = _KINDS.get(str(real[0].get("type")), "json")
    about, outline = str(schema.get("description") or ""), _outline(real) if kind == "json" else ""
    chosen_from = tuple(option for each in options for option in each) if kind == "choice" else ()
    nullable, default = len(real) < len(members), schema.get("default", ABSENT)
    return Field(path, kind, is_required, nullable, default, about, chosen_from, outline)


def _is_messages(schema: Any) -> bool:
    """The host marks a list of messages. A server gives its whole schema, which names their classes."""
    return isinstance(schema, Mapping) and (
        bool(schema.get("x-messages")) or "#/$defs/HumanMessage" in str(schema.get("items"))
    )


def _options(schema: Schema) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    if isinstance(schema.get("enum"), list):
        return list(schema["enum"])
    return [True, False] if schema.get("type") == "boolean" else []


def _outline(members: Sequence[Schema]) -> str:
    """What the JSON must hold: `array`, or `{street, city}`."""
    shapes = [f"{{{', '.join(properties(each))}}}" if properties(each) else each.get("type") for each in members]
    return " or ".join(str(shape) for shape in shapes if shape)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
