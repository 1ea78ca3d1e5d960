"""Rows of text in columns."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size


def table(rows: Sequence[Sequence[str]]) -> str:
    """One line a row at any terminal width, so that the output can be searched and compared."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
