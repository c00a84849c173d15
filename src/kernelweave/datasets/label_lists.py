"""Cells that may each hold several labels."""

import re
from collections import Counter

from kernelweave.datasets.sheet import Column, Sheet
from kernelweave.errors import InputError

_SEPARATORS = ";|,\n"


def labels_in(sheet: Sheet, column: Column, separator: str | None) -> list[set[str]]:
    """The labels of each row. A separator of None is found, and "" keeps every cell whole."""
    cells = [_without_brackets(cell) for cell in column.cells]
    if separator is None:
        separator = _find_separator(sheet, cells)
    return [_parts(cell, separator) for cell in cells]


def _without_brackets(cell: str) -> str:
    """['a', 'b'], as a data frame writes a list (or a tuple or set), becomes a;b."""
    if not re.fullmatch(r"""[\[({](\s*('[^']*'|"[^"]*"),?)*[\])}]""", cell):
        return cell
    return ";".join(quoted[1:-1] for quoted in re.findall(r"""'[^']*'|"[^"]*\"""", cell))


def _parts(cell: str, separator: str) -> set[str]:
    return {part.strip() for part in (cell.split(separator) if separator else [cell])} - {""}


def _find_separator(sheet: Sheet, cells: list[str]) -> str:
    """What separates labels in a cell. Names with commas and lists with spaces are not guessed."""
    distinct = set(cells) - {""}
    used = [mark for mark in _SEPARATORS if any(mark in cell for cell in distinct)]
    mark = used[-1] if used else " "
    lists = [_parts(cell, mark) for cell in distinct]
    uses = Counter(part for parts in lists for part in parts)
    if not used:
        # Lists make many values from few words; names such as "polar bear" do not.
        unclear = len(distinct) > len(uses) or any(len(p) > 1 and p <= distinct for p in lists)
    else:
        unclear = len(used) > 1 or (mark == "," and max(uses.values(), default=0) == 1)
    if unclear and (rows := [row for row, cell in enumerate(cells) if mark in cell]):
        raise InputError(
            f"{sheet.where(rows[0])}: is {cells[rows[0]]!r} one label or several? Put ';' between "
            f"labels and no {mark!r} in any, or set separator (to '' for one label a cell)."
        )
    return mark if used else ""
