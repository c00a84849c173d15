"""The samples that one step may move, and the combined kernel among them."""

from typing import NamedTuple, Self

import numpy as np

from kernelweave.solvers.dual import Dual
from kernelweave.solvers.inner_loop import BLOCKED, add_products, fetch_row
from kernelweave.threads import thread_map

_TILE = 64  # rows that all problems use while they are in cache


class Kernels:
    """A stack as the compiled loops take it, without a copy."""

    def __init__(self, stack: np.ndarray) -> None:
        self.count, self.n = stack.shape[:2]
        self.rows = np.asarray(stack).reshape(-1, self.n)
        self.rows.flags.writeable = False
        self.diagonals = np.array(stack.diagonal(axis1=1, axis2=2), np.float64)
        self.sizes = np.abs(self.diagonals).mean(axis=1)

    def products(self, steps: np.ndarray, n_jobs: int = 1) -> np.ndarray:
        """K_m @ steps[k] as (n_kernels, n_steps, n), reading each row from memory once."""
        out = np.zeros((self.count, *steps.shape))

        def add(m: int) -> None:
            kernel = self.rows[m * self.n : (m + 1) * self.n]
            add_products(kernel, steps, out[m], np.empty(_TILE, np.int64), np.empty(_TILE))

        if n_jobs > 1:
            thread_map(add, range(self.count), n_jobs)
        else:
            for m in range(self.count):
                add(m)
        return out


class RowCache:
    """sum_m weights[m] K_m on `members`, in float32. Rows are computed when first used."""

    def __init__(
        self, kernels: Kernels, weights: np.ndarray, members: np.ndarray, spare: int = 0
    ) -> None:
        self.kernels, self.weights, self.members = kernels, weights, members
        self.capacity = min(len(members) + spare, kernels.n)
        self._slots = np.full(self.capacity, -1)
        self._filled = np.zeros(1, np.int64)
        self._table = np.empty((self.capacity, self.capacity), np.float32)
        self._dense = np.empty(kernels.n, np.float32)
        used = np.flatnonzero(weights)
        self._terms = kernels.rows, used * kernels.n, weights[used].astype(np.float32)

    def arrays(self) -> tuple:
        return *self._terms, self.members, self._slots, self._filled, self._table, self._dense

    def extend(self, samples: np.ndarray) -> None:
        """Take in new members. By symmetry, their rows complete the rows that are there."""
        old = len(self.members)
        present = np.flatnonzero(self._slots >= 0)
        self.members = np.concatenate([self.members, samples])
        arrays = self.arrays()
        slots = [fetch_row(arrays, a) for a in range(old, len(self.members))]
        self._table[self._slots[present], old : len(self.members)] = self._table[slots][
            :, present
        ].T


class Model(NamedTuple):
    """A dual near a point, on the members of a cache, which stands in for its Hessian."""

    coef: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float
    gradient: np.ndarray  # of the smooth part, up to a constant
    up: np.ndarray  # gradient + up is the gain from raising a coefficient
    down: np.ndarray  # gradient + down is the loss from lowering it
    diagonal: np.ndarray
    products: np.ndarray  # (n_kernels, n_members): K_m c, the gradient of g_m
    seen: np.ndarray  # the weights that `gradient` reflects

    @classmethod
    def at(
        cls,
        dual: Dual,
        coef: np.ndarray,
        residuals: np.ndarray,
        products: np.ndarray,
        weights: np.ndarray,
        cache: RowCache,
    ) -> Self:
        members = cache.members
        up, down = offsets(dual, coef)
        return cls(
            coef[members],
            dual.lower[members],
            dual.upper[members],
            dual.epsilon,
            residuals[members].astype(np.float32),
            up[members].astype(np.float32),
            down[members].astype(np.float32),
            (cache.weights @ cache.kernels.diagonals)[members].astype(np.float32),
            products.take(members, axis=1).astype(np.float32),
            weights.copy(),
        )


def offsets(dual: Dual, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What epsilon |c| and the bounds add to the gradient, for a rise and for a fall."""
    up = np.where(coef >= 0, -dual.epsilon, dual.epsilon)
    down = np.where(coef > 0, -dual.epsilon, dual.epsilon)
    return np.where(coef < dual.upper, up, -BLOCKED), np.where(coef > dual.lower, down, BLOCKED)


def violations(dual: Dual, coef: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """How much each coefficient wants to move: negative where it rests against a bound."""
    up, down = offsets(dual, coef)
    return np.maximum(residuals + up, -residuals - down)
