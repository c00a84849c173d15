"""Which rows a solver sees, and how its results map back to the user's rows."""

import hashlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class TrainingRows:
    """Rows of features that are equal and have equal targets become one row of their total weight.

    So a weight of 2 and a repeated row give the very same model, and no held-out row has a copy
    in training. Rows are put in an order that depends on their content alone.
    """

    kept: np.ndarray  # (n_kept,): a user's row for each row that the solver sees
    merged_into: np.ndarray  # (n,): the solver's row for each of the user's
    sample_weight: np.ndarray  # (n,)

    @classmethod
    def unchanged(cls, sample_weight: np.ndarray) -> Self:
        rows = np.arange(len(sample_weight))
        return cls(rows, rows, sample_weight)

    @classmethod
    def distinct(cls, X: Any, targets: np.ndarray, sample_weight: np.ndarray) -> Self:
        """X is dense or canonical CSR; `targets` is (n_problems, n). Drops rows of weight 0."""
        used = np.flatnonzero(sample_weight)
        digests = np.array([_digest(X, row, targets[:, row]) for row in used.tolist()])
        _, first, inverse = np.unique(digests, return_index=True, return_inverse=True)
        merged_into = np.zeros(len(sample_weight), np.intp)
        merged_into[used] = inverse
        return cls(used[first], merged_into, sample_weight)

    def weights(self, among: Any = slice(None)) -> np.ndarray:
        """(n_kept,): the weight that some of the user's rows give to each of the solver's."""
        return np.bincount(self.merged_into[among], self.sample_weight[among], len(self.kept))

    def shares(self) -> np.ndarray | None:
        """The weights as fractions of their sum, or None if all are equal."""
        weights = self.weights()
        return weights / weights.sum() if np.ptp(weights) else None

    def spread(self, coefficients: np.ndarray) -> np.ndarray:
        """Divide (n_problems, n_kept) coefficients among the user's rows, by weight."""
        totals = self.weights()[self.merged_into]
        fractions = self.sample_weight / np.where(totals > 0, totals, 1)
        return coefficients[:, self.merged_into] * fractions


def _digest(X: Any, row: int, targets: np.ndarray) -> bytes:
    """The same for a row whether it is dense or sparse, float32 or float64."""
    if sparse.issparse(X):
        entries = slice(X.indptr[row], X.indptr[row + 1])
        columns, values = X.indices[entries], X.data[entries]
    else:
        columns = np.flatnonzero(X[row])
        values = X[row, columns]
    return hashlib.sha256(np.concatenate([targets, columns, values], dtype=float).data).digest()
