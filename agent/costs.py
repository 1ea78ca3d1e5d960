"""What each arm costs, measured from the source and the packages on this disk."""

import ast
import inspect
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from langsmith.utils import tracing_is_enabled
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from backedge.agent import baselines, graph, nodes, review, state
from backedge.agent.tables import table

# What reading, chunking, indexing and grading import. A test holds this list against the source.
SHARED_PACKAGES = (
    *("beautifulsoup4", "chardet", "langchain-text-splitters", "markdown-it-py", "msgspec", "numpy", "platformdirs"),
    *("pypdfium2", "python-docx", "rank-bm25", "rapidfuzz", "regex", "resiliparse", "snowballstemmer"),
    *("typing-extensions", "xxhash"),
)
_ARMS: dict[str, tuple[tuple[Any, ...], tuple[str, ...]]] = {
    "linear": ((baselines.run_linear,), SHARED_PACKAGES),
    "loop": ((baselines.run_loop,), SHARED_PACKAGES),
    "graph": ((graph, nodes, review, state.State), (*SHARED_PACKAGES, "langgraph", "langgraph-checkpoint-sqlite")),
}


@dataclass(frozen=True)
class Cost:
    lines: int
    packages: int
    install_bytes: int


@dataclass(frozen=True)
class Costs:
    arms: Mapping[str, Cost]
    langsmith_tracing: bool

    @classmethod
    def measure(cls) -> Self:
        needed = {arm: _with_dependencies(packages) for arm, (_, packages) in _ARMS.items()}
        sizes = {name: _size(name) for name in set().union(*needed.values())}
        arms = {
            arm: Cost(sum(map(lines_of_code, code)), len(needed[arm]), sum(sizes[name] for name in needed[arm]))
            for arm, (code, _) in _ARMS.items()
        }
        return cls(arms, bool(tracing_is_enabled()))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def render(self) -> str:
        costs = self.arms.values()
        rows = [
            ["", *self.arms],
            ["Lines of its own", *(str(cost.lines) for cost in costs)],
            ["Packages", *(str(cost.packages) for cost in costs)],
            ["Install size", *(f"{cost.install_bytes / 1e6:.1f} MB" for cost in costs)],
        ]
        tracing = "on, by your environment: runs are sent to LangSmith" if self.langsmith_tracing else "off"
        return (
            f"{table(rows)}\n\n"
            "Lines leave out imports, comments, docstrings and the parts that the arms share.\n"
            "The graph's include review and its state. Packages include the shared parts'.\n\n"
            f"LangSmith tracing is {tracing}. Backedge never turns it on."
        )


def lines_of_code(code: Any) -> int:
    source = textwrap.dedent(inspect.getsource(code))
    lines = {number for number, line in enumerate(source.splitlines(), 1) if line.strip()[:1] not in ("", "#")}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom) or (
            isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        ):
            lines -= set(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return len(lines)


def _with_dependencies(names: Iterable[str]) -> set[str]:
    seen: set[tuple[str, str]] = set()
    waiting = [Requirement(name) for name in names]
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        try:
            requirements = list(map(Requirement, metadata.requires(name) or ()))
        except metadata.PackageNotFoundError:
            continue  # It takes no room on this disk.
        for extra in {"", *wanted.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += [each for each in requirements if not each.marker or each.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def _size(name: str) -> int:
    paths = (Path(str(file.locate())) for file in metadata.files(name) or ())
    return sum(path.stat().st_size for path in paths if path.is_file())
