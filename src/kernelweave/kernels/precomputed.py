"""A user's own kernel, or distances, from a `kernel_file`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kernelweave.errors import require
from kernelweave.features.points import MATRIX, Points
from kernelweave.kernels.checks import check_kernel


@dataclass(frozen=True)
class Precomputed:
    is_distance: bool = False

    takes: ClassVar[str] = MATRIX
    uses_words: ClassVar[bool] = False

    def names(self) -> tuple[str, ...]:
        return ("distance" if self.is_distance else "kernel",)

    def compute(
        self, rows: Points, columns: Points | None = None, *, n_jobs: int = 1
    ) -> np.ndarray:
        columns = columns or rows
        places = columns.xy[:, 0].astype(np.intp)
        square = columns.values[:, places]
        hollow = np.abs(square.diagonal()).max() <= 1e-2 * np.abs(square).mean()
        require(
            hollow == self.is_distance,
            "The kernel_file's diagonal is 0, as that of distances is. Set `is_distance: true`."
            if hollow
            else "The kernel_file holds no distances: its diagonal is not 0. Remove `is_distance`.",
        )
        if self.is_distance:
            square = np.exp(-square / (square.mean() or 1))
        check_kernel(square, "from the kernel_file", whole=True)
        return rows.values.take(places, axis=1)[None]
