"""Chi-squared distances of tiled bag-of-words histograms."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kernelweave.errors import require
from kernelweave.features.points import Points
from kernelweave.kernels.blocks import fill, output_stack
from kernelweave.kernels.histograms import tiled_histograms
from kernelweave.kernels.shared_bins import chi2_block


@dataclass(frozen=True)
class BagOfWords:
    """One distance a tiling, written rows x columns: 3x1 is three horizontal bands.

    The histograms of an image's tiles are joined, and together sum to one.
    """

    tilings: tuple[str, ...] = ("1x1", "2x2", "3x1")

    uses_words: ClassVar[bool] = True
    is_distance: ClassVar[bool] = True

    def __post_init__(self) -> None:
        valid = {tiling for tiling in self.tilings if re.fullmatch("[1-9]x[1-9]", tiling)}
        require(
            0 < len(self.tilings) == len(valid),
            f"tilings must list different values from 1x1 to 9x9, not {self.tilings}",
        )

    def names(self) -> tuple[str, ...]:
        return tuple(self.tilings)

    def compute(
        self, rows: Points, columns: Points | None = None, *, n_jobs: int = 1
    ) -> np.ndarray:
        out = output_stack(len(self.tilings), rows, columns)
        for distances, tiling in zip(out, self.tilings, strict=True):
            down, across = map(int, tiling.split("x"))
            block = chi2_block(*tiled_histograms(rows, columns, (down, across), n_jobs), n_jobs)
            fill(distances, block, columns is None, n_jobs)
        return out
