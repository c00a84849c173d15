"""How the convex solvers read the stack: in sweeps that serve many problems at once."""

from collections.abc import Sequence

import numpy as np

from kernelweave.solvers.inner_loop import add_products, fetch_rows
from kernelweave.threads import thread_map

_PRODUCT_TILE = 128  # rows of one kernel that all problems use while they are in cache
_FETCH_TILE = 32  # the same, for rows of every kernel


def _in_multiples(
    size: int, rows: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pad the terms of a sum of rows for an unrolled loop."""
    extra = -len(rows) % size
    return np.append(rows, rows[-1:].repeat(extra)), np.append(factors, np.zeros(extra))


class Kernels:
    """A stack as the compiled loops take it, without a copy."""

    def __init__(self, stack: np.ndarray) -> None:
        self.count, self.n = stack.shape[:2]
        self.rows = np.asarray(stack).reshape(-1, self.n)
        self.rows.flags.writeable = False
        self.diagonals = np.array(stack.diagonal(axis1=1, axis2=2), np.float64)
        self.sizes = np.abs(self.diagonals).mean(axis=1)

    def significant(self, weights: np.ndarray, share: float) -> np.ndarray:
        """The weights, with 0 for those that give less than this share of the trace."""
        return np.where(weights * self.sizes < share * (weights @ self.sizes), 0, weights)

    def products(self, steps: np.ndarray, n_jobs: int = 1) -> np.ndarray:
        """K_m @ steps[k] as (n_kernels, n_steps, n), reading each row from memory once."""
        out = np.zeros((self.count, *steps.shape))
        edges = np.append(np.arange(0, self.n, _PRODUCT_TILE), self.n)
        which, factors, cuts, count = [], [], [], 0
        for step in steps:
            moved = np.flatnonzero(step)
            rows, values = _in_multiples(8, moved, step[moved])
            cuts.append(count + 8 * np.searchsorted(rows[7::8], edges))
            which.append(rows)
            factors.append(values)
            count += len(rows)
        terms = np.concatenate(which), np.concatenate(factors), np.stack(cuts, axis=1)

        def add(m: int) -> None:
            add_products(self.rows[m * self.n : (m + 1) * self.n], *terms, out[m])

        if n_jobs > 1:
            thread_map(add, range(self.count), n_jobs)
        else:
            for m in range(self.count):
                add(m)
        return out


class RowCache:
    """sum_m weights[m] K_m on `members`, in float32. Rows are computed when first used."""

    def __init__(self, kernels: Kernels, weights: np.ndarray, members: np.ndarray) -> None:
        self.kernels, self.weights, self.members = kernels, weights, members
        self.diagonal = (weights @ kernels.diagonals).astype(np.float32)
        used = np.flatnonzero(weights)
        starts, factors = _in_multiples(4, used * kernels.n, weights[used])
        self._terms = kernels.rows, starts, factors.astype(np.float32)
        self._slots = np.full(kernels.n, -1)
        self._filled = np.zeros(1, np.int64)
        self._dense = np.empty(kernels.n, np.float32)
        self._table = self._new_table()

    def _new_table(self) -> np.ndarray:
        """With room for more members. Rows that are never used take no memory."""
        size = min(len(self.members) * 9 // 8 + 32, self.kernels.n)
        return np.empty((size, size), np.float32)

    def arrays(self) -> tuple:
        """The cache as the compiled loops take it."""
        return *self._terms, self.members, self._slots, self._filled, self._table, self._dense

    def extend(self, samples: np.ndarray) -> None:
        """Take in new members. By symmetry, their rows complete the rows that are there."""
        old, new, filled = len(self.members), len(self.members) + len(samples), self._filled[0]
        self.members = np.concatenate([self.members, samples])
        if new > len(self._table):
            table, self._table = self._table, self._new_table()
            self._table[:filled, :old] = table[:filled, :old]
        present = np.flatnonzero(self._slots >= 0)
        fetch_rows(self.arrays(), np.arange(new), old, new)
        added = self._table[filled : filled + len(samples)]
        self._table[self._slots[present], old:new] = added[:, present].T

    def scale(self, weights: np.ndarray) -> float:
        """The factor that gives this kernel the trace of another combination."""
        own = self.weights @ self.kernels.sizes
        return float(weights @ self.kernels.sizes / own) if own else 1.0

    def drift(self, weights: np.ndarray) -> float:
        """The share of another combination's trace that this one, scaled, misplaces."""
        misplaced = np.abs(weights - self.scale(weights) * self.weights) @ self.kernels.sizes
        return float(misplaced / (weights @ self.kernels.sizes or 1))


def prefetch(requests: Sequence[tuple[RowCache, np.ndarray]]) -> None:
    """Compute rows of new caches, given as sorted positions, in one sweep over the stack."""
    if not requests:
        return
    edges = np.arange(0, requests[0][0].kernels.n + _FETCH_TILE, _FETCH_TILE)
    jobs = [
        (cache.arrays(), wanted, np.searchsorted(cache.members[wanted], edges).tolist())
        for cache, wanted in requests
    ]
    for tile in range(len(edges) - 1):
        for arrays, wanted, cuts in jobs:
            if cuts[tile] < cuts[tile + 1]:
                fetch_rows(arrays, wanted, cuts[tile], cuts[tile + 1])
