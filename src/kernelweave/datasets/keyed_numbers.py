"""A user's own numbers for each image, from CSV, .npz or .npy."""

import csv
import io
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from kernelweave.datasets.image_index import ImageIndex, plain_path
from kernelweave.datasets.listing import is_image, note
from kernelweave.datasets.text import read_text
from kernelweave.errors import InputError, require

_DELIMITERS = "\t;,"
_FIRST_LINES = 200  # enough to find the delimiter and the column of names
# As features, these would give the class away: rows are often sorted by it.
_ROW_NUMBERS = re.compile(r"unnamed: ?\d+|index|id|row|#", re.IGNORECASE)
_LABELS = re.compile(r"(label|class|category|target)(s|es|[ _-]?(id|name|index))?", re.IGNORECASE)


@dataclass(frozen=True)
class KeyedNumbers:
    path: Path
    index: ImageIndex
    names: list[str]  # one a row
    values: np.ndarray  # (n_rows, n_columns)
    header: list[str] | None = None  # one a column

    @classmethod
    def read(cls, path: Path, names: Path | None, images: Sequence[Path]) -> Self:
        """`names` lists the images of a .npy file's rows, one a line."""
        index = ImageIndex(Path(os.path.commonpath([image.absolute().parent for image in images])))
        suffix = path.suffix.lower()
        require(
            (suffix == ".npy") == (names is not None) and not str(names).endswith(".npy"),
            f"{path}: a .npy file, and no other, needs `names`: a text file with each row's image.",
        )
        if suffix not in (".npy", ".npz"):
            return cls(path, index, *_table(path, index))
        keys, values = _arrays(path, names, index)
        if len(keys) == len(np.atleast_1d(values)) + 1 and not index.matches(keys[0]):
            keys = keys[1:]  # a header
        require(
            values.shape[:1] == (len(keys),) and values.size,
            f"{path}: {len(keys)} images are named, but the numbers have shape {values.shape}. "
            "There must be one row an image.",
        )
        require(values.dtype.kind in "biuf", f"{path} holds {values.dtype}, not real numbers.")
        return cls(path, index, keys, values.reshape(len(keys), -1))

    def places(self, images: Sequence[Path], names: Sequence[str], what: str) -> np.ndarray:
        """Where each image stands among `names`. Other names are passed over."""
        found: dict[Path, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            if image := self.index.find(name, str(self.path)):
                found[self.index.folder / image].append(place)
        missing = [str(image) for image in images if image.absolute() not in found]
        require(not missing, "".join(note(f"{self.path} has no {what} for some images", missing)))

        def best(image: Path) -> int:
            """Of train/cat/1.jpg and test/cat/1.jpg, the one whose folders are the image's."""
            fits = {place: _fit(names[place], image) for place in found[image]}
            first, *tied = (place for place in fits if fits[place] == max(fits.values()))
            if tied:
                raise InputError(
                    f"{self.path} has more than one {what} for {image}: "
                    f"{names[first]!r} and {names[tied[0]]!r}."
                )
            return first

        return np.array([best(image.absolute()) for image in images])

    def rows(self, images: Sequence[Path]) -> np.ndarray:
        values = self.values[self.places(images, self.names, "row")]
        if not (finite := np.isfinite(values).all(axis=1)).all():
            raise InputError(f"{self.path}: the row of {images[finite.argmin()]} has NaN or inf.")
        return values


def _fit(name: str, image: Path) -> float:
    """How many of the name's last folders are the image's. Naming no other folder is best."""
    written, real = (plain_path(path).lower().split("/")[-2::-1] for path in (name, str(image)))
    differ = (depth for depth, (a, b) in enumerate(zip(written, real, strict=False)) if a != b)
    return next(differ, np.inf)


def _arrays(path: Path, names: Path | None, index: ImageIndex) -> tuple[list[str], np.ndarray]:
    try:
        if names:
            values = np.lib.format.open_memmap(path, "r")
        else:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = dict(archive)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {path}: {error}. It must be a NumPy file of numbers and of text "
            "(np.array(names, dtype=str)), with no Python objects."
        ) from None
    if names:
        return list(filter(None, map(str.strip, read_text(names).split("\n")))), values
    if any(map(index.matches, arrays)) and len({array.shape for array in arrays.values()}) == 1:
        return list(arrays), np.stack([array.ravel() for array in arrays.values()])
    texts = [
        [*map(os.fsdecode, a.ravel().tolist())] for a in arrays.values() if a.dtype.kind in "US"
    ]
    named = [text for text in texts if any(map(index.matches, text))]
    numbers = [array for array in arrays.values() if array.dtype.kind not in "US"]
    tables = [array for array in numbers if array.ndim > 1] or numbers  # labels may be beside it
    require(
        len(named) == len(tables) == 1,
        f"{path} must hold one array of image names, such as {index.names[0]!r}, and one table of "
        "numbers; or one vector of the same length under each image's name. "
        f"It has {', '.join(islice(arrays, 5))}.",
    )
    return named[0], tables[0]


def _table(path: Path, index: ImageIndex) -> tuple[list[str], np.ndarray, list[str] | None]:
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
        delimiter, column = best = max(((d, c) for d in _DELIMITERS for c in (0, 1, -1)), key=score)
        require(
            score(best)[0],
            f"{path}: no column names an image in {index.folder}, such as {index.names[0]!r}. "
            "Each row needs a name and then numbers, separated by commas, semicolons or tabs.",
        )
        numeric = slice(None, -1) if column < 0 else slice(column + 1, None)
        names, header = [], None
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
