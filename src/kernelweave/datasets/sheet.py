"""A table as a person saved it -> its header and the rows that name an image."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from kernelweave.datasets.delimited import Row, find_delimiter
from kernelweave.datasets.image_index import ImageIndex, ends_with, plain_path
from kernelweave.datasets.listing import is_image
from kernelweave.datasets.text import read_text
from kernelweave.errors import InputError, require

_IMAGE_HEADER = re.compile(r"(image|img|photo|picture|file)?[ _-]?(s|name|path|file|id)?")


@dataclass(frozen=True)
class Column:
    name: str
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Sheet:
    """The rows whose image exists. `lines`, `images` and each column's cells run in step."""

    path: Path
    lines: list[int]
    images: list[str]
    columns: list[Column]  # all but the image column
    missing: list[str]  # the other rows

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"


def same_name(a: str, b: str) -> bool:
    return unicodedata.normalize("NFC", a).lower() == unicodedata.normalize("NFC", b).lower()


def read_sheet(path: Path, index: ImageIndex, image_column: str | None) -> Sheet:
    """The delimiter, the image column and the header are found from where images are named."""
    rows, candidates = _split(path, index)
    start = next(i for i, (_, cells) in enumerate(rows) if _names_image(cells, candidates, index))
    header_at = _header_position(rows[:start], candidates)
    if header_at is None:
        require(
            all(not any(cells[2:]) for _, cells in rows),
            f"{path}, line {rows[start][0]}: no header comes before this row. "
            "Add a line that names the columns.",
        )
        header, body = ["label", "label"], rows[start:]
    else:
        header, body = rows[header_at][1], rows[header_at + 1 :]
    position = _image_position(path, header, body, candidates, image_column)

    kept: list[Row] = []
    images, missing = [], []
    spelling: dict[str, str] = {}
    for line, cells in body:
        where, written = f"{path}, line {line}", cells[position]
        image = index.find(written, where)
        if image is None:
            missing.append(f"line {line} {written!r}")
            continue
        this = plain_path(written).lower().rpartition("/")[0]
        first = spelling.setdefault(image, this)
        require(
            not (this and first) or ends_with(this, first) or ends_with(first, this),
            f"{where}: {written!r} and a row for the folder {first!r} both lead to {image}. "
            f"Give the folder that holds both as the image folder, not {index.folder}.",
        )
        kept.append((line, cells))
        images.append(image)
    require(kept, f"{path}: the column {header[position]!r} names no image in {index.folder}.")

    last_named = max(j for j, name in enumerate(header) if name or j == position)
    for line, cells in kept:
        if extra := next(filter(None, cells[last_named + 1 :]), None):
            raise InputError(
                f"{path}, line {line}: {extra!r} stands in a column with no header. "
                "Name the column, or put a list of labels in quotes so that it is one cell."
            )
    by_column = zip(*(cells for _, cells in kept), strict=True)
    columns = [
        Column(name, cells)
        for j, (name, cells) in enumerate(zip(header, by_column, strict=False))
        if name and j != position
    ]
    return Sheet(path, [line for line, _ in kept], images, columns, missing)


def _split(path: Path, index: ImageIndex) -> tuple[list[Row], list[int]]:
    """The rows, under the delimiter that reveals most images, and the columns that name many."""
    text = unicodedata.normalize("NFC", read_text(path))
    require(text.strip(), f"{path} is empty.")

    def judge(lines: Iterator[Row]) -> tuple[int, tuple[list[Row], list[int]]]:
        rows = list(lines)
        hits = [
            sum(1 for cell in set(column) if index.matches(cell))
            for column in zip_longest(*(cells for _, cells in rows), fillvalue="")
        ]
        return max(hits) if len(hits) > 1 else 0, (rows, hits)

    _, (rows, hits) = find_delimiter(path, text, index, judge, "one of labels")
    padded = [(line, cells + [""] * (len(hits) - len(cells))) for line, cells in rows]
    return padded, [j for j, count in enumerate(hits) if 2 * count > max(hits)]


def _names_image(cells: list[str], candidates: list[int], index: ImageIndex) -> bool:
    """Is this a row of data? A header such as "image" stays one beside a file image.jpg."""
    return any(
        is_image(cells[j]) or (index.matches(cells[j]) and not _is_image_header(cells[j]))
        for j in candidates
    )


def _is_image_header(name: str) -> bool:
    return bool(name and _IMAGE_HEADER.fullmatch(name.lower()))


def _header_position(above: list[Row], candidates: list[int]) -> int | None:
    """Of the rows above the data, some are titles, and some may name images that are missing."""
    wide = [i for i, (_, cells) in enumerate(above) if any(cells[1:])]
    named = [i for i in wide if any(_is_image_header(above[i][1][j]) for j in candidates)]
    return max(named or wide, default=None)


def _image_position(
    path: Path, header: list[str], body: list[Row], candidates: list[int], chosen: str | None
) -> int:
    if chosen is not None:
        found = [j for j, name in enumerate(header) if same_name(name, chosen)]
        require(found, f"{path} has no image_column {chosen!r}. Its columns are {header}.")
        return found[0]
    # Row numbers and numeric labels can look like the names of 1.jpg, 2.jpg and so on.
    likely = (
        [j for j in candidates if any(is_image(cells[j]) for _, cells in body)]
        or [j for j in candidates if _is_image_header(header[j])]
        or candidates
    )
    first = likely[0]
    for j in likely[1:]:
        require(
            all(ends_with(plain_path(c[j]), plain_path(c[first])) for _, c in body)
            or all(ends_with(plain_path(c[first]), plain_path(c[j])) for _, c in body),
            f"{path}: the columns {header[first]!r} and {header[j]!r} both name images. "
            "Remove one, or set image_column.",
        )
    return max(likely, key=lambda j: len(body[0][1][j]))
