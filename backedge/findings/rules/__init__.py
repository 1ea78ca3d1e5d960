"""Every rule, by its code. To add one, put a module here with a function of the same name, decorated by `Rule`."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules

from backedge.errors import BackedgeError
from backedge.findings.rule import Rule
from backedge.findings.scene import nearest

_FOUND = (getattr(import_module(f"{__name__}.{each.name}"), each.name) for each in iter_modules(__path__))
RULES: dict[str, Rule] = {rule.code: rule for rule in _FOUND}


def checked_codes(entries: Iterable[str]) -> frozenset[str]:
    """Checks that each entry is `CODE` or `CODE:NODE`."""
    checked = set()
    for entry in entries:
        code, colon, node = (part.strip() for part in str(entry).partition(":"))
        if code not in RULES:
            near = nearest(code, RULES)
            advice = f"Did you mean {near}?" if near else f"The codes are: {', '.join(RULES)}."
            raise BackedgeError(f"There is no finding {code!r}. {advice}")
        if colon and not node:
            raise BackedgeError(f"{entry!r} names no node. Write {code}:NODE, or {code} for every node.")
        checked.add(code + colon + node)
    return frozenset(checked)
