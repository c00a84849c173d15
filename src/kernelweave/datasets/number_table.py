"""A CSV file with a row of numbers for each image, as people save it."""

import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from kernelweave.datasets.delimited import Row, find_delimiter, split_rows
from kernelweave.datasets.image_index import ImageIndex
from kernelweave.datasets.listing import is_image
from kernelweave.datasets.text import read_text
from kernelweave.errors import InputError, require

_FIRST_LINES = 200  # enough to find the delimiter and the column of names
# As features, these would give the class away: rows are often sorted by it.
_ROW_NUMBERS = re.compile(r"unnamed: ?\d+|index|id|row|#", re.IGNORECASE)
_LABELS = re.compile(r"(label|class|category|target)(s|es|[ _-]?(id|name|index))?", re.IGNORECASE)


def read_number_table(
    path: Path, index: ImageIndex
) -> tuple[list[str], np.ndarray, list[str] | None]:
    text = read_text(path)

    def score(lines: list[list[str]], column: int) -> int:
        """Row numbers can look like the names of 1.jpg, 2.jpg and so on."""
        named = [line[column] for line in lines if index.matches(line[column])]
        counts_rows = column == 0 and any(line[0] == "0" for line in lines[:3])
        return 2 + 2 * any(map(is_image, named)) - counts_rows if named else 0

    def judge(rows: Iterator[Row]) -> tuple[int, int]:
        """The names come first, or after pandas's row numbers, or last."""
        lines = [cells for _, cells in islice(rows, _FIRST_LINES) if cells[1:]]
        return max(((score(lines, column), column) for column in (0, 1, -1)), key=itemgetter(0))

    delimiter, column = find_delimiter(path, text, index, judge, "columns of numbers")
    numeric = slice(None, -1) if column < 0 else slice(column + 1, None)
    header = None
    names: list[str] = []
    values: list[np.ndarray] = []
    for line, cells in split_rows(path, text, delimiter):
        name = cells[column] if cells[1:] else ""
        if index.matches(name):
            numbers = cells[numeric]
            if delimiter != ",":
                numbers = [cell.replace(",", ".") for cell in numbers]
            if not names:
                _refuse_labels(header or [], path)
            names.append(name)
            values.append(_numbers(numbers, len(values[0]) if values else None, path, line))
        elif not values and not is_image(name) and any(cells[1:]):
            header = cells[numeric]
    table = np.stack(values)
    titles = (header or [])[: table.shape[1]]
    dropped = [j for j, title in enumerate(titles) if _ROW_NUMBERS.fullmatch(title)]
    counts = len(table) > 2 and (np.diff(table[:, 0]) == 1).all()
    if column < 0 and (titles[0] == "" if titles else counts):
        dropped.append(0)
    require(len(dropped) < table.shape[1], f"{path} has row numbers, but no other numbers.")
    titles = [title for j, title in enumerate(titles) if j not in dropped]
    return names, np.delete(table, dropped, axis=1), titles


def _refuse_labels(header: list[str], path: Path) -> None:
    for title in header:
        require(
            not (_LABELS.fullmatch(title) or (title == "y" and "x" not in header)),
            f"{path}: the column {title!r} looks like the labels, which must not be a feature. "
            "Remove it, or rename it if it is one.",
        )


def _numbers(cells: list[str], expected: int | None, path: Path, line: int) -> np.ndarray:
    while cells and not cells[-1]:
        cells.pop()
    require(
        cells and expected in (None, len(cells)),
        f"{path}, line {line}: {len(cells)} numbers, where the first row has {expected or 'none'}.",
    )
    try:
        return np.array(cells, np.float64)
    except ValueError as error:
        raise InputError(
            f"{path}, line {line}: {error}. All cells but the image's name must be numbers."
        ) from None
