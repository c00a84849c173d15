"""Kernels of features that give one vector an image: embeddings, and users' own."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from kernelweave.errors import require
from kernelweave.features.points import VECTORS, Points
from kernelweave.kernels.blocks import fill, output_stack
from kernelweave.kernels.pairwise import chi2_distance


@dataclass(frozen=True)
class Linear:
    """x . y, or with `unit` their cosine."""

    unit: bool = False

    takes: ClassVar[str] = VECTORS
    uses_words: ClassVar[bool] = False
    is_distance: ClassVar[bool] = False

    def names(self) -> tuple[str, ...]:
        return ("cosine" if self.unit else "linear",)

    def compute(
        self, rows: Points, columns: Points | None = None, *, n_jobs: int = 1
    ) -> np.ndarray:
        x, y = _sides(rows, columns, self.unit)
        out = output_stack(1, rows, columns)
        return fill(out, lambda some, others: x[some] @ y[others].T, columns is None, n_jobs)


@dataclass(frozen=True)
class Radial:
    """Squared Euclidean distances, or chi-squared ones for histograms."""

    distance: Literal["euclidean", "chi2"] = "euclidean"
    unit: bool = False

    takes: ClassVar[str] = VECTORS
    uses_words: ClassVar[bool] = False
    is_distance: ClassVar[bool] = True

    def names(self) -> tuple[str, ...]:
        return (self.distance,)

    def compute(
        self, rows: Points, columns: Points | None = None, *, n_jobs: int = 1
    ) -> np.ndarray:
        x, y = _sides(rows, columns, self.unit)
        if self.distance == "chi2":
            require(
                min(x.min(), y.min()) >= 0,
                "A `radial` kernel with `distance: chi2` needs histograms, but its feature has "
                "negative values. Use `distance: euclidean`.",
            )
            return chi2_distance(x, y, n_jobs=n_jobs).astype(np.float32)[None]
        x_squares, y_squares = np.vecdot(x, x), np.vecdot(y, y)

        def block(some: slice, others: slice) -> np.ndarray:
            squares = x_squares[some, None] + y_squares[others]
            return np.maximum(squares - 2 * (x[some] @ y[others].T), 0)

        return fill(output_stack(1, rows, columns), block, columns is None, n_jobs)


def _sides(rows: Points, columns: Points | None, unit: bool) -> tuple[np.ndarray, np.ndarray]:
    x = _vectors(rows, unit)
    return x, x if columns is None else _vectors(columns, unit)


def _vectors(points: Points, unit: bool) -> np.ndarray:
    vectors = points.values.astype(np.float64)
    if unit:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors /= np.where(lengths, lengths, 1)
    return vectors
