"""A table's text -> rows of cells, under the delimiter that reveals the names of images."""

import csv
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from kernelweave.datasets.image_index import ImageIndex
from kernelweave.errors import InputError

Row = tuple[int, list[str]]  # line number, cells
Found = TypeVar("Found")


def split_rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for raw in reader:
            if any(cells := list(map(str.strip, raw))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotes in this row.") from error


def find_delimiter(
    path: Path,
    text: str,
    index: ImageIndex,
    judge: Callable[[Iterator[Row]], tuple[int, Found]],
    content: str,
) -> tuple[str, Found]:
    """`judge` gives a score, which is 0 if no image is named, and whatever else it has found."""
    best, top, broken = None, 0, None
    for delimiter in filter(text.__contains__, "\t;,"):
        try:
            score, found = judge(split_rows(path, text, delimiter))
        except InputError as error:  # quotes that are wrong for one delimiter may suit another
            broken = error
            continue
        if score > top:
            best, top = (delimiter, found), score
    if best is None:
        raise broken or InputError(
            f"{path}: no column names an image in {index.folder}, such as {index.names[0]!r}. "
            f"The table needs a column of image names and {content}, separated by commas, "
            "semicolons or tabs. If it has them, check the image folder."
        )
    return best
