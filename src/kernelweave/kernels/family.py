"""The contract of a kernel family: kernels of one feature that share a pass over the data."""

from typing import ClassVar, Protocol

import numpy as np

from kernelweave.features.points import Points


class Family(Protocol):
    """Optional members, each of which some family has:

    `takes`: what its feature `gives`, where that is not POINTS.
    `check_feature(feature)`: raises InputError if the two do not suit.
    `encoder(codebook)`: what is learned and applied in place of plain words.
    """

    uses_words: ClassVar[bool]  # takes visual words rather than the feature's own values
    is_distance: ClassVar[bool]  # gives d, which the normaliser turns into exp(-d / mean d)

    def names(self) -> tuple[str, ...]:
        """A short name for each kernel."""

    def compute(
        self, rows: Points, columns: Points | None = None, *, n_jobs: int = 1
    ) -> np.ndarray:
        """Return (n_kernels, n_rows, n_columns) float32. Without `columns`, rows against rows.

        An entry depends on its two images alone, so blocks can be computed apart.
        """
