"""Features and kernels that a user has computed elsewhere, keyed by image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from kernelweave.datasets.keyed_numbers import KeyedNumbers
from kernelweave.errors import require
from kernelweave.features.points import MATRIX, VECTORS, Points


@dataclass(frozen=True)
class FeatureFile:
    """One vector an image."""

    path: str
    names: str | None = None  # for a .npy file: a text file with the image of each row

    gives: ClassVar[str] = VECTORS

    def own_files(self) -> list[Path]:
        files = [Path(name).expanduser() for name in (self.path, self.names) if name]
        for file in files:
            require(file.is_file(), f"There is no file {file.absolute()}.")
        return files

    def read(self, images: Sequence[Path]) -> Points:
        return Points.of_vectors(self._numbers(images).rows(images).astype(np.float64))

    def _numbers(self, images: Sequence[Path]) -> KeyedNumbers:
        path, *names = self.own_files()
        return KeyedNumbers.read(path, names[0] if names else None, images)


@dataclass(frozen=True)
class KernelFile(FeatureFile):
    """A square matrix. An image's point holds its row, and its own column as x."""

    gives: ClassVar[str] = MATRIX

    def read(self, images: Sequence[Path]) -> Points:
        table = self._numbers(images)
        n_rows, n_columns = table.values.shape
        # A header may as well be pandas's column numbers, which can look like the names of images.
        header = [name for name in table.header or () if name]
        named = header != [str(number) for number in range(n_columns)] and any(
            map(table.index.matches, header)
        )
        require(
            len(header if named else table.names) == n_columns,
            f"{table.path} must be square, with a column for the image of each row, but has "
            f"{n_rows} rows and {n_columns} columns.",
        )
        columns = table.places(images, header if named else table.names, "column")
        points = Points.of_vectors(table.rows(images)[:, columns].astype(np.float32, order="C"))
        points.xy[:, 0] = np.arange(len(images))
        return points
