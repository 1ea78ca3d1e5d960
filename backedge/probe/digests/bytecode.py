"""Reads what a function's bytecode does and names, without its lines, comments and docstring."""

import dis
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType
from typing import NamedTuple

import xxhash

from backedge.probe.usercode import is_users

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")


class Import(NamedTuple):
    """An import inside a function."""

    level: int
    module: str
    names: tuple[str, ...]
    """Those after `from … import`."""

    def absolute(self, package: str) -> str:
        with suppress(ImportError, ValueError):
            return importlib.util.resolve_name("." * self.level + self.module, package)
        return self.module


class Bytecode(NamedTuple):
    """One code object, with all those inside it."""

    digest: str
    chains: tuple[tuple[str, ...], ...]
    """Each global that it reads, with the attributes that it then takes, as in `prompts.SYSTEM`."""
    imports: tuple[Import, ...]
    words: frozenset[str]
    """Its names and its constant texts."""


@lru_cache(maxsize=4096)
def read(code: CodeType) -> Bytecode:
    steps = [each for each in dis.get_instructions(code) if each.opname not in ("NOP", "EXTENDED_ARG")]
    inner = {each: read(each) for each in code.co_consts if isinstance(each, CodeType)}
    offsets = [each.offset for each in steps]

    def argument(step: dis.Instruction) -> object:
        if step.opcode in _JUMPS:
            return sum(offset < step.argval for offset in offsets)
        if isinstance(step.argval, CodeType):
            return inner[step.argval].digest
        return sorted(map(ascii, step.argval)) if isinstance(step.argval, frozenset) else step.argval

    signature = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    text = ascii([signature, *((each.opname, argument(each)) for each in steps)])
    texts = (each.argval for each in steps if isinstance(each.argval, str))
    return Bytecode(
        xxhash.xxh3_64_hexdigest(text.encode()),
        tuple(dict.fromkeys([*_chains(steps), *(chain for each in inner.values() for chain in each.chains)])),
        (*_imports(steps), *(one for each in inner.values() for one in each.imports)),
        frozenset(texts).union(*(each.words for each in inner.values())),
    )


def digest_of_files(modules: Iterable[str], files: Iterable[str]) -> str:
    """Digests those of these modules and files that are the user's, with all that they import. None is run."""
    waiting: list[tuple[str, str | None]] = [*((name, _file_of(name)) for name in modules), *(("", f) for f in files)]
    digests: dict[str, str] = {}
    while waiting:
        name, file = waiting.pop()
        if file and file not in digests and is_users(file):
            digests[file] = ""
            with suppress(OSError, SyntaxError, ValueError):
                code = read(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True, optimize=2))
                digests[file], package = code.digest, name if file.endswith("__init__.py") else name.rpartition(".")[0]
                for each in code.imports:
                    module = each.absolute(package)
                    waiting += [(one, _file_of(one)) for one in (module, *(f"{module}.{n}" for n in each.names))]
    return xxhash.xxh3_64_hexdigest("".join(sorted(digests.values())).encode())


def _file_of(module: str) -> str | None:
    if loaded := sys.modules.get(module):
        return getattr(loaded, "__file__", None)
    spec, parts = None, module.split(".")
    for end in range(1, len(parts) + 1):
        name = ".".join(parts[:end])
        folders = list(spec.submodule_search_locations or ()) if spec else None
        spec = getattr(sys.modules.get(name), "__spec__", None) or PathFinder.find_spec(name, folders)
        if spec is None:
            return None
    return spec.origin if spec else None


def _chains(steps: list[dis.Instruction]) -> Iterator[tuple[str, ...]]:
    for index, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            end = next(at for at in range(index + 1, len(steps)) if steps[at].opname not in _ATTRIBUTES)
            yield tuple(each.argval for each in steps[index:end])


def _imports(steps: list[dis.Instruction]) -> Iterator[Import]:
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            yield Import(steps[index - 2].argval, step.argval, steps[index - 1].argval or ())
