"""A user's own numbers for each image, from CSV, .npz or .npy."""

import csv
import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from kernelweave.datasets.image_index import ImageIndex
from kernelweave.datasets.listing import is_image, note
from kernelweave.datasets.text import read_text
from kernelweave.errors import InputError, require

_DELIMITERS = "\t;,"
_FIRST_LINES = 200  # enough to find the delimiter and the column of names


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
            (suffix == ".npy") == (names is not None),
            f"{path}: a .npy file, and no other, needs `names`: a text file with each row's image.",
        )
        if suffix not in (".npy", ".npz"):
            return cls(path, index, *_table(path, index))
        keys, values = _arrays(path, names)
        values = values[:, None] if values.ndim == 1 else values
        require(
            values.ndim == 2 and len(values) == len(keys) and values.size,
            f"{path}: {len(keys)} images are named, but the numbers have shape {values.shape}. "
            "There must be one row an image.",
        )
        require(values.dtype.kind in "biuf", f"{path} holds {values.dtype}, not real numbers.")
        return cls(path, index, keys, values)

    def places(self, images: Sequence[Path], names: Sequence[str], what: str) -> np.ndarray:
        """Where each image stands among `names`. Other names are passed over."""
        found: dict[Path, int] = {}
        for place, name in enumerate(names):
            if image := self.index.find(name, str(self.path)):
                first = found.setdefault(self.index.folder / image, place)
                require(first == place, f"{self.path} has more than one {what} for {image}.")
        missing = [str(image) for image in images if image.absolute() not in found]
        require(not missing, "".join(note(f"{self.path} has no {what} for some images", missing)))
        return np.array([found[image.absolute()] for image in images])

    def rows(self, images: Sequence[Path]) -> np.ndarray:
        values = self.values[self.places(images, self.names, "row")]
        if not (finite := np.isfinite(values).all(axis=1)).all():
            raise InputError(f"{self.path}: the row of {images[finite.argmin()]} has NaN or inf.")
        return values


def _arrays(path: Path, names: Path | None) -> tuple[list[str], np.ndarray]:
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
    texts = [key for key, array in arrays.items() if array.dtype.kind in "US"]
    if len(texts) == 1 and len(arrays) == 2:
        keys = arrays.pop(texts[0]).ravel().tolist()
        return list(map(os.fsdecode, keys)), arrays.popitem()[1]
    require(
        not texts and len({array.shape for array in arrays.values()}) == 1,
        f"{path} must hold one array of image names and one of numbers, or one vector of the "
        f"same length under each image's name. It has {', '.join(islice(arrays, 5))}.",
    )
    return list(arrays), np.stack([array.ravel() for array in arrays.values()])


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
                names.append(name)
                values.append(_numbers(numbers, len(values[0]) if values else None, path, line))
            elif not values and not is_image(name) and any(cells[1:]):
                header = [cell.strip() for cell in cells[numeric]]
    except csv.Error as error:
        raise InputError(f"{path}: {error}. Check its quotes.") from None
    return names, np.stack(values), header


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
