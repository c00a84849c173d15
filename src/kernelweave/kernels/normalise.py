"""Kernel widths and normalisation: learned on training data, applied to new data."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

Normalization = Literal["center", "variance", "trace"] | None

# Below this share of the diagonal, a kernel's variance is float32 rounding: it is constant.
_CONSTANT = 1e-6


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

    @classmethod
    def fit_transform(
        cls, block: np.ndarray, normalize: Normalization, is_distance: bool = False
    ) -> Self:
        """Learn from a square training block, and turn that block into its kernel in place."""
        no_centring = np.empty(0, block.dtype)
        width = (_mean(block) or 1.0) if is_distance else 0.0
        cls(width, 1.0, no_centring).transform(block)
        if normalize is None:
            return cls(width, 1.0, no_centring)
        diagonal = _mean(block.diagonal())
        spread = diagonal if normalize == "trace" else diagonal - _mean(block)
        scale = 1 / spread if spread > _CONSTANT * abs(diagonal) else 0.0
        means = block.mean(axis=1) if normalize == "center" else no_centring
        cls(0.0, scale, means).transform(block)
        return cls(width, scale, means)

    def transform(self, block: np.ndarray) -> np.ndarray:
        """Turn an (n_samples, n_train) block into its kernel in place, and return it."""
        if self.width:
            block *= -1 / self.width
            np.exp(block, out=block)
        if self.column_means.size:
            block -= self.column_means
            block -= block.mean(axis=1, keepdims=True)
        if self.scale != 1:
            block *= self.scale
        return block


def _mean(values: np.ndarray) -> float:
    return float(values.mean(axis=-1).mean(dtype=np.float64))
