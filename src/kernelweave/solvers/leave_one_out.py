"""One weight vector for all problems, from the leave-one-out loss of a least-squares SVM.

With H the inverse of K_beta + ridge I + a constant, and Y the signs, the score that a sample gets
from a fit to all the others is Y - (H Y) / diag(H). The weights minimise the cross-entropy of
those scores, and ordinary SVMs are then trained on K_beta.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from scipy.linalg import get_blas_funcs, get_lapack_funcs
from scipy.optimize import OptimizeResult, minimize
from tqdm import tqdm

from kernelweave.errors import require
from kernelweave.seeds import named_rng
from kernelweave.solvers.calibration import calibrated_loss
from kernelweave.solvers.direct import check_settings
from kernelweave.solvers.fixed_weights import solve_fixed
from kernelweave.solvers.held_out import only, sample_costs, stratified_order
from kernelweave.solvers.problem import Problems, Solution, read_only
from kernelweave.threads import one_blas_thread

# The intercept. Without it, the rows of a centred kernel sum to 0 and give away the held-out sign.
_CONSTANT = 1.0
# Below this share of its diagonal, a kernel's variance is rounding.
_FLAT = 1e-6
_MAX_RIDGE = 1e4
# The search ends when two steps together gain less than this share of the loss.
_SMALL_GAIN = 2e-3
# Added to the loss for that test, so that a loss near 0 is not chased.
_LOSS_FLOOR = 0.02
# Above this many samples, one term of the gradient is estimated, from this many probes a sign.
_EXACT_SAMPLES, _PROBES = 500, 128
# L-BFGS's first step has length 1, so the norm of the starting point sets how far it turns.
_RADIUS = 2.0
# The smallest weights, up to this share in all, become 0, which spares reading their kernels.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class LeaveOneOut:
    """SVMs on the kernel mixture that best predicts left-out training samples."""

    C: float = 1.0
    tol: float = 1e-3  # relative duality gap of the SVMs
    ridge: float = 0.02  # the least ridge, as a share of the mixture's variance
    max_samples: int = 3000  # above this, the weights come from a stratified subsample
    max_evaluations: int = 25  # of the loss; each factorises one matrix
    seed: int = 0

    def __post_init__(self) -> None:
        check_settings(self.C, self.tol)
        require(1e-6 <= self.ridge <= 100, f"ridge must be between 1e-6 and 100, not {self.ridge}")
        require(self.max_samples >= 2, f"max_samples must be at least 2, not {self.max_samples}")
        require(
            self.max_evaluations >= 1,
            f"max_evaluations must be at least 1, not {self.max_evaluations}",
        )

    def fit(
        self, stack: np.ndarray, problems: Problems, *, n_jobs: int = 1, progress: bool = False
    ) -> Solution:
        weights = self.learn_weights(stack, problems, progress)
        return solve_fixed(stack, problems, weights, self.C, self.tol, n_jobs, progress)

    def learn_weights(
        self, stack: np.ndarray, problems: Problems, progress: bool = False
    ) -> np.ndarray:
        """(n_kernels,) weights that sum to 1."""
        order = stratified_order(problems, named_rng(self.seed, "leave-one-out subsample"))
        size = min(len(order), self.max_samples)
        samples = np.sort(order[np.arange(size) * len(order) // size])
        with one_blas_thread():
            loss = LeaveOneOutLoss(stack, problems, samples, self.ridge, self.seed)
            shares = np.ones(len(loss.kernels))
            # An indefinite mixture fails to factorise, and needs a larger ridge.
            while len(shares) > 1 and loss.ridge < _MAX_RIDGE:
                try:
                    shares = _search(loss, self.max_evaluations, progress)[:-1]
                    break
                except np.linalg.LinAlgError:
                    loss.ridge *= 10
        if not shares.any():
            return np.full(len(stack), 1 / len(stack))
        rising = np.sort(shares)
        least = rising[np.searchsorted(rising.cumsum(), _NEGLIGIBLE * shares.sum())]
        weights = np.zeros(len(stack))
        weights[loss.kernels] = shares * (shares >= least) / loss.variances
        return weights / weights.sum()


class LeaveOneOutLoss:
    """The loss on `samples`, as a function of shares that sum to 1.

    There is a share for each of `kernels` (those that are not constant), taken at unit variance,
    and a last one that adds to the ridge, so that no kernel earns weight by standing in for it.
    """

    def __init__(
        self,
        stack: np.ndarray,
        problems: Problems,
        samples: np.ndarray,
        ridge: float,
        seed: int = 0,
    ) -> None:
        self.stack = read_only(stack)
        self.samples = samples
        self.ridge = ridge
        problems = only(problems, samples)
        self.problems = replace(problems, signs=np.where(problems.costs > 0, problems.signs, 0))
        # A sample that counts twice has half the ridge, and is left out with its copy.
        counts = sample_costs(problems)
        self.ridge_scale = counts.mean() / counts
        size = len(samples)
        self.coins = named_rng(seed, "leave-one-out probes").choice([-1.0, 1.0], size)
        # Every step works in place on this matrix's lower triangle.
        self.matrix = np.ones((size, size), stack.dtype)

        means = _inner(self.stack, np.arange(len(stack)), samples, self.matrix) / size**2
        diagonals = stack[:, samples, samples].mean(axis=1, dtype=np.float64)
        self.kernels = np.flatnonzero(diagonals - means > _FLAT * np.abs(diagonals))
        self.means = means[self.kernels]
        self.variances = (diagonals - means)[self.kernels]

    def residuals(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sign minus its leave-one-out score, as (n_problems, n_samples); and diag(H).

        Raises LinAlgError if the mixture is not positive definite.
        """
        weights, matrix = shares[:-1] / self.variances, self.matrix
        offset = _CONSTANT - weights @ self.means
        _mix(self.stack, self.kernels, self.samples, weights, offset, matrix)
        matrix[np.diag_indices_from(matrix)] += (self.ridge + shares[-1]) * self.ridge_scale
        factorise, invert = get_lapack_funcs(("potrf", "trtri"), (matrix,))
        if factorise(matrix.T, overwrite_a=True, clean=False)[1]:
            raise np.linalg.LinAlgError("the kernel mixture is not positive definite")
        invert(matrix.T, overwrite_c=True)
        diagonal = _column_squares(matrix)
        return self._times_inverse(self.problems.signs) / diagonal, diagonal

    def __call__(self, shares: np.ndarray) -> tuple[float, np.ndarray]:
        residuals, diagonal = self.residuals(shares)
        loss, by_score = calibrated_loss(self.problems.signs - residuals, self.problems)

        # With dH = -H dA H, the derivative by the matrix A is a low-rank term minus H diag(d) H.
        by_score /= diagonal
        d = (by_score * residuals).sum(axis=0)
        left, right = self._times_inverse(by_score), residuals * diagonal
        roots = {sign: self._times_inverse(self._probes(sign * d)) for sign in (1, -1)}
        lower = self.matrix
        outer, square = get_blas_funcs(("syr2k", "syrk"), (lower,))
        outer(0.5, left.T, right.T, 0.0, lower.T, overwrite_c=True)
        for sign, root in roots.items():
            square(-sign, root.T, 1.0, lower.T, overwrite_c=True)

        by_weight = _inner(self.stack, self.kernels, self.samples, lower)
        sums = [rows.sum(axis=1, dtype=np.float64) for rows in (left, right, roots[1], roots[-1])]
        by_weight -= self.means * (sums[0] @ sums[1] - sums[2] @ sums[2] + sums[3] @ sums[3])
        return loss, np.append(by_weight / self.variances, lower.diagonal() @ self.ridge_scale)

    def _times_inverse(self, rows: np.ndarray) -> np.ndarray:
        """rows @ H, while `matrix` holds the W of H = W'W."""
        multiply = get_blas_funcs("trmm", (self.matrix,))
        columns = np.array(rows, self.matrix.dtype, order="C").T
        columns = multiply(1.0, self.matrix.T, columns, trans_a=True, overwrite_b=True)
        return multiply(1.0, self.matrix.T, columns, overwrite_b=True).T

    def _probes(self, values: np.ndarray) -> np.ndarray:
        """Z with Z'Z = diag(max(values, 0)): exactly, or on average over the coins.

        A row for each sample would double the cost of an evaluation, so samples share rows.
        """
        chosen = np.flatnonzero(values > 0)
        count = _PROBES if len(values) > _EXACT_SAMPLES else max(len(chosen), 1)
        probes = np.zeros((count, len(values)))
        probes[np.arange(len(chosen)) % count, chosen] = self.coins[chosen] * values[chosen] ** 0.5
        return probes


def _search(loss: LeaveOneOutLoss, max_evaluations: int, progress: bool) -> np.ndarray:
    """L-BFGS on the roots of the shares: unlike logarithms, they reach 0 in a few steps."""
    start = np.full(len(loss.kernels) + 1, 1 / (len(loss.kernels) + 1))
    tried: list[tuple[float, np.ndarray]] = []
    levels: list[float] = []
    bar = tqdm(desc="Kernel weights", total=max_evaluations, leave=False, disable=not progress)

    def objective(roots: np.ndarray) -> tuple[float, np.ndarray]:
        if len(tried) == max_evaluations:
            raise StopIteration
        norm = roots @ roots
        shares = roots**2 / norm
        value, gradient = loss(shares)
        tried.append((value, shares))
        bar.update()
        size = value + _LOSS_FLOOR
        return np.log(size), 2 * roots / norm * (gradient - gradient @ shares) / size

    def stop_if_level(intermediate_result: OptimizeResult) -> None:
        """One small step is no sign of the optimum: L-BFGS often takes one before a long one."""
        levels.append(intermediate_result.fun)
        if len(levels) > 2 and levels[-3] - levels[-1] < _SMALL_GAIN:
            raise StopIteration

    with bar, suppress(StopIteration):
        roots = _RADIUS * np.sqrt(start)
        minimize(
            objective,
            roots,
            jac=True,
            method="L-BFGS-B",
            callback=stop_if_level,
            options={"ftol": _SMALL_GAIN / 100, "maxls": 4},
        )
    return min(tried, key=lambda pair: pair[0])[1]


@njit(cache=True, nogil=True, fastmath=True)
def _mix(
    stack: np.ndarray,
    kernels: np.ndarray,
    samples: np.ndarray,
    weights: np.ndarray,
    offset: float,
    out: np.ndarray,
) -> None:
    """Fill the lower triangle of `out` with the mixture on `samples`, plus `offset`."""
    total = np.empty(stack.shape[1])
    for a in range(len(samples)):
        end = samples[a] + 1
        for j in range(end):
            total[j] = offset
        for k in range(len(kernels)):
            row, weight = stack[kernels[k], samples[a]], weights[k]
            for j in range(end):
                total[j] += weight * row[j]
        for b in range(a + 1):
            out[a, b] = total[samples[b]]


@njit(cache=True, nogil=True, fastmath=True)
def _inner(
    stack: np.ndarray, kernels: np.ndarray, samples: np.ndarray, matrix: np.ndarray
) -> np.ndarray:
    """The inner product of each kernel, on `samples`, with a symmetric matrix's lower half."""
    products = np.zeros(len(kernels))
    spread = np.zeros(stack.shape[1])
    for a in range(len(samples)):
        for b in range(a):
            spread[samples[b]] = 2.0 * matrix[a, b]
        spread[samples[a]] = matrix[a, a]
        for k in range(len(kernels)):
            row, total = stack[kernels[k], samples[a]], 0.0
            for j in range(samples[a] + 1):
                total += spread[j] * row[j]
            products[k] += total
    return products


@njit(cache=True, nogil=True, fastmath=True)
def _column_squares(matrix: np.ndarray) -> np.ndarray:
    """The sum of squares in each column of the lower triangle."""
    sums = np.zeros(len(matrix))
    for i in range(len(matrix)):
        row = matrix[i]
        for j in range(i + 1):
            sums[j] += np.float64(row[j]) ** 2
    return sums
