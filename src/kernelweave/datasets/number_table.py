"""A CSV file with a row of numbers for each image, as people save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from kernelweave.datasets.image_index import ImageIndex
from kernelweave.datasets.listing import is_image
from kernelweave.datasets.text import DELIMITERS, read_text
from kernelweave.errors import InputError, require

_FIRST_LINES = 200  # enough to find the delimiter and the column of names
# As features, these would give the class away: rows are often sorted by it.
_ROW_NUMBERS = re.compile(r"unnamed: ?\d+|index|id|row|#", re.IGNORECASE)
_LABELS = re.compile(r"(label|class|category|target)(s|es|[ _-]?(id|name|index))?", re.IGNORECASE)


def read_number_table(
    path: Path, index: ImageIndex
) -> tuple[list[str], np.ndarray, list[str] | None]:
    text = read_text(path)

    def rows(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)

    def score(choice: tuple[str, int]) -> tuple[int, bool, bool]:
        """Row numbers can look like the names of 1.jpg, 2.jpg and so on."""
        lines = [cells for cells in islice(rows(choice[0]), _FIRST_LINES) if cells[1:]]
        cells = [line[choice[1]].strip() for line in lines]
        named = {cell for cell in cells if index.matches(cell)}
        counts_rows = choice[1] == 0 and any(line[0] == "0" for line in lines[:3])
        return bool(named), any(map(is_image, named)), not counts_rows

    try:
        # The names come first, or after pandas's row numbers, or last.
        delimiter, column = best = max(((d, c) for d in DELIMITERS for c in (0, 1, -1)), key=score)
        require(
            score(best)[0],
            f"{path}: no column names an image in {index.folder}, such as {index.names[0]!r}. "
            "Each row needs a name and then numbers, separated by commas, semicolons or tabs.",
        )
        numeric = slice(None, -1) if column < 0 else slice(column + 1, None)
        header = None
        names: list[str] = []
        values: list[np.ndarray] = []
        for line, cells in enumerate(rows(delimiter), 1):
            name = cells[column].strip() if cells[1:] else ""
            if index.matches(name):
                numbers = cells[numeric]
                if delimiter != ",":
                    numbers = [cell.replace(",", ".") for cell in numbers]
                if not names:
                    _refuse_labels(header or [], path)
                names.append(name)
                values.append(_numbers(numbers, len(values[0]) if values else None, path, line))
            elif not values and not is_image(name) and any(cells[1:]):
                header = [cell.strip() for cell in cells[numeric]]
    except csv.Error as error:
        raise InputError(f"{path}: {error}. Check its quotes.") from None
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
    while cells and not cells[-1].strip():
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
