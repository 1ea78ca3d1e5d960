"""The words for a finding's place, which both front ends use."""

from pathlib import Path

from backedge.model import Finding
from backedge.model.wording import node_name


def where(finding: Finding) -> str:
    path = "/".join(map(node_name, (*finding.namespace, *([finding.node] if finding.node else []))))
    return " · ".join(filter(None, [path, f"step {finding.step}"]))


def source_line(finding: Finding) -> str:
    return file_line(finding.location)


def file_line(location: tuple[str, int] | None) -> str:
    """`graph.py:12`, from the working folder if the file is under it. Empty where there is no line."""
    if location is None:
        return ""
    path, line = Path(location[0]), location[1]
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}:{line}"
