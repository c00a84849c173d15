"""Kernel widths and normalisation: learned on training data, applied to new data."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

Normalization = Literal["center", "variance", "trace"] | None

# By bytes an entry: below this share of the diagonal, a kernel's variance is only rounding.
_CONSTANT = {4: 1e-6, 8: 1e-12}


@dataclass(frozen=True)
class Normaliser:
    """Maps one raw block to a kernel.

    A distance d first becomes exp(-d / mean d). Then `trace` divides by mean(diag K), `variance`
    by mean(diag K) - mean(K), and `center` centres in feature space and divides by the mean of
    the centred diagonal, which is that same variance.
    """

    width: float  # 0 for a block that is a kernel already
    scale: float
    column_means: np.ndarray  # (n_train,), or empty without centring
    shares: np.ndarray | None = None  # (n_train,) sample weights that sum to 1; None if equal

    @classmethod
    def fit_transform(
        cls,
        block: np.ndarray,
        normalize: Normalization,
        is_distance: bool = False,
        shares: np.ndarray | None = None,
    ) -> Self:
        """Learn from a square training block, and turn that block into its kernel in place."""
        no_centring = np.empty(0, block.dtype)
        width = (pair_mean(block, shares) or 1.0) if is_distance else 0.0
        cls(width, 1.0, no_centring).transform(block)
        if normalize is None:
            return cls(width, 1.0, no_centring)
        diagonal = float(_row_means(block.diagonal(), shares))
        spread = diagonal if normalize == "trace" else diagonal - pair_mean(block, shares)
        scale = 1 / spread if spread > _CONSTANT[block.itemsize] * abs(diagonal) else 0.0
        means = _row_means(block, shares) if normalize == "center" else no_centring
        cls(0.0, scale, means, shares).transform(block)
        return cls(width, scale, means, shares)

    def transform(self, block: np.ndarray) -> np.ndarray:
        """Turn an (n_samples, n_train) block into its kernel in place, and return it."""
        if self.width:
            block *= -1 / self.width
            np.exp(block, out=block)
        if self.column_means.size:
            block -= self.column_means
            block -= _row_means(block, self.shares)[:, None]
        if self.scale != 1:
            block *= self.scale
        return block


def pair_mean(block: np.ndarray, shares: np.ndarray | None = None) -> float:
    """The mean of a training block, with each sample counted by its share."""
    means = _row_means(block, shares)
    return float(means.mean(dtype=np.float64) if shares is None else means @ shares)


def _row_means(values: np.ndarray, shares: np.ndarray | None) -> np.ndarray:
    return values.mean(axis=-1) if shares is None else values @ shares.astype(values.dtype)
