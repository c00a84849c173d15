"""A user's own numbers for each image, from CSV, .npz or .npy."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from kernelweave.datasets.image_index import ImageIndex, plain_path
from kernelweave.datasets.listing import note
from kernelweave.datasets.number_table import read_number_table
from kernelweave.datasets.text import read_text
from kernelweave.errors import InputError, require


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
            return cls(path, index, *read_number_table(path, index))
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
