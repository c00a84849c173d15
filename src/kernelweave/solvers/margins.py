"""The SVM's optimality conditions when every training sample has its own kernel weights.

With c = alpha * y and f_j = sum_i c_i Q_ij + b, find 0 <= alpha <= C with sum(c) = 0 such that
y f >= 1 where alpha < C and y f <= 1 where alpha > 0. Q_ij = sum_k gamma_ik K_k(i, j) gives the
margins of eq. 3. Its symmetric part gives a stationary point of eq. 6. Neither need be positive
semidefinite, so the pairwise steps run on a budget and the violation left over is reported.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from kernelweave.solvers.problem import Solution

# Samples of each sign that may join the working set at once, while it is small.
_FIRST_ENTRANTS = 64
_MAX_PASSES = 100


@dataclass(frozen=True)
class Margins:
    dual_coef: np.ndarray  # (n,)
    intercept: float
    scores: np.ndarray  # (n,): f, for held-out samples too
    violation: float  # no condition on y f is missed by more than this
    steps: int


class _MixedRows:
    """Rows of Q, mixed when first needed. Only the slots that are written take up memory."""

    def __init__(self, stack: np.ndarray, gamma: np.ndarray, symmetric: bool) -> None:
        self.stack = stack
        self.by_kernel = np.array(gamma.T, stack.dtype, order="C")
        self.symmetric = symmetric
        self.values = np.empty(stack.shape[1:], stack.dtype)
        self.slots = np.full(len(gamma), -1)

    def add(self, samples: np.ndarray) -> None:
        new, first = samples[self.slots[samples] < 0], self.slots.max() + 1
        self.slots[new] = first + np.arange(len(new))
        _mix_rows(self.stack, self.by_kernel, new, self.symmetric, self.values[first:])

    def block(self, samples: np.ndarray) -> np.ndarray:
        self.add(samples)
        out = np.empty((len(samples), len(samples)), self.values.dtype)
        _gather(self.values, self.slots, samples, out)
        return out


class MarginSolver:
    """One binary problem, to be solved for one gamma after another."""

    def __init__(
        self,
        stack: np.ndarray,
        signs: np.ndarray,
        bounds: np.ndarray,
        tol: float,
        symmetric: bool = False,
    ) -> None:
        self.stack = stack.view()
        self.stack.flags.writeable = False
        self.signs = np.where(bounds > 0, signs, 0).astype(np.float64)
        self.lower = np.where(self.signs < 0, -bounds, 0.0)
        self.upper = np.where(self.signs > 0, bounds, 0.0)
        self.tol = tol
        self.symmetric = symmetric
        self.max_steps = 200 * int(np.count_nonzero(bounds)) + 100_000

    def solve(
        self,
        gamma: np.ndarray,
        start: Margins | None = None,
        max_steps: int | None = None,
    ) -> Margins:
        """Solve for (n, n_kernels) weights, on a working set that grows by the worst violators."""
        coef = start.dual_coef.copy() if start else np.zeros(len(gamma))
        intercept = start.intercept if start else 0.0
        budget = max_steps or self.max_steps
        rows = _MixedRows(self.stack, gamma, self.symmetric)
        rows.add(np.flatnonzero(coef))
        steps = 0
        for passes in range(_MAX_PASSES + 1):
            sums = _combine_rows(rows.values, rows.slots, coef)
            wanted = self.signs - sums  # the intercept that would put each sample on its margin
            rising = np.where(coef < self.upper, wanted, -np.inf)
            falling = np.where(coef > self.lower, wanted, np.inf)
            violation = (rising.max() - falling.min()) / 2
            if not violation > self.tol or steps >= budget or passes == _MAX_PASSES:
                break
            working = coef != 0
            count = max(_FIRST_ENTRANTS, np.count_nonzero(working) // 2)
            for excess in (rising - intercept, intercept - falling):
                outside = np.flatnonzero((excess > 0) & (coef == 0))
                working[outside[np.argsort(-excess[outside], kind="stable")[:count]]] = True
            working[[rising.argmax(), falling.argmin()]] = True
            active = np.flatnonzero(working)
            part = coef[active]
            taken, intercept = _pair_steps(
                rows.block(active),
                part,
                wanted[active],
                self.lower[active],
                self.upper[active],
                max(self.tol / 2, violation / 30),
                budget - steps,
            )
            coef[active] = part
            steps += taken
        intercept = (rising.max() + falling.min()) / 2
        return Margins(coef, intercept, sums + intercept, max(violation, 0.0), steps)

    def kernel_scores(self, coef: np.ndarray, kernels: np.ndarray) -> np.ndarray:
        """(n_support, len(kernels)): sum_j c_j K_k(i, j), which is 2 S_ik / c_i in eq. 7."""
        return _kernel_scores(self.stack, kernels, np.flatnonzero(coef), coef)


@dataclass(frozen=True)
class PerSampleFit:
    gamma: np.ndarray  # (n, n_kernels)
    margins: Margins
    residual: float
    rounds: int


def collect(fits: list[PerSampleFit], tol: float) -> Solution:
    """One fit a problem. `weights` is the mean of gamma over samples, weighted by alpha."""
    gamma = np.array([fit.gamma for fit in fits])
    dual_coef = np.array([fit.margins.dual_coef for fit in fits])
    residual = np.array([fit.residual for fit in fits])
    alpha = np.where(dual_coef.any(axis=1, keepdims=True), np.abs(dual_coef), 1)
    return Solution(
        dual_coef=dual_coef,
        weights=np.einsum("pi,pik->pk", alpha, gamma) / alpha.sum(axis=1, keepdims=True),
        intercept=np.array([fit.margins.intercept for fit in fits]),
        gap=residual,
        converged=residual <= tol,
        n_iter=np.array([fit.rounds for fit in fits]),
        sample_weights=gamma,
    )


@njit(cache=True, nogil=True, fastmath=True)
def _mix_rows(
    stack: np.ndarray, gamma: np.ndarray, samples: np.ndarray, symmetric: bool, rows: np.ndarray
) -> None:
    for slot in range(len(samples)):
        i, out = samples[slot], rows[slot]
        for j in range(len(out)):
            out[j] = 0
        for k in range(len(stack)):
            row, own, others = stack[k, i], gamma[k, i], gamma[k]
            if symmetric:
                for j in range(len(out)):
                    out[j] += (own + others[j]) * np.float32(0.5) * row[j]
            elif own > 0:
                for j in range(len(out)):
                    out[j] += own * row[j]


@njit(cache=True, nogil=True, fastmath=True)
def _combine_rows(rows: np.ndarray, slots: np.ndarray, coef: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(coef))
    for i in range(len(coef)):
        if coef[i] != 0:
            row, c = rows[slots[i]], coef[i]
            for j in range(len(sums)):
                sums[j] += c * row[j]
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def _kernel_scores(
    stack: np.ndarray, kernels: np.ndarray, samples: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    scores = np.zeros((len(samples), len(kernels)))
    for k in range(len(kernels)):
        for a in range(len(samples)):
            row, total = stack[kernels[k], samples[a]], 0.0
            for j in range(len(coef)):
                total += coef[j] * row[j]
            scores[a, k] = total
    return scores


@njit(cache=True, nogil=True)
def _gather(rows: np.ndarray, slots: np.ndarray, samples: np.ndarray, out: np.ndarray) -> None:
    for a in range(len(samples)):
        row = rows[slots[samples[a]]]
        for b in range(len(samples)):
            out[a, b] = row[np.uint64(samples[b])]


@njit(cache=True, nogil=True)
def _pair_steps(
    block: np.ndarray,
    coef: np.ndarray,
    wanted: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tol: float,
    budget: int,
) -> tuple[int, float]:
    """Move mass within pairs until they want the same intercept. Returns steps and intercept."""
    size = len(coef)
    diagonal = np.zeros(size)
    for a in range(size):
        diagonal[a] = block[a, a]
    steps = 0
    while True:
        i, top = 0, -np.inf
        for a in range(size):
            if wanted[a] > top and coef[a] < upper[a]:
                i, top = a, wanted[a]
        # The partner with the largest gain, gap^2 / curvature, compared without dividing.
        j, bottom, best_square, best_curvature = i, top, 0.0, 1.0
        first = block[i]
        for a in range(size):
            value = wanted[a] if coef[a] > lower[a] else top
            bottom = min(bottom, value)
            square = (top - value) * abs(top - value)
            curvature = max(diagonal[i] + diagonal[a] - 2.0 * first[a], 1e-30)
            if square * best_curvature > best_square * curvature:
                j, best_square, best_curvature = a, square, curvature
        if top - bottom <= 2 * tol or steps >= budget or j == i:
            return steps, (top + bottom) / 2
        second = block[j]
        curvature = max(diagonal[i] + diagonal[j] - first[j] - second[i], 1e-30)
        room_i, room_j = upper[i] - coef[i], coef[j] - lower[j]
        step = min((top - wanted[j]) / curvature, room_i, room_j)
        coef[i] = upper[i] if step == room_i else coef[i] + step
        coef[j] = lower[j] if step == room_j else coef[j] - step
        for a in range(size):
            wanted[a] -= step * (np.float64(first[a]) - second[a])
        steps += 1
