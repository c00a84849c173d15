"""What the estimators share: from X to a stack of kernels, and from a solution to scores."""

import warnings
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from kernelweave.errors import require
from kernelweave.estimators.feature_kernels import FeatureKernels
from kernelweave.estimators.kernel import parse_kernels
from kernelweave.estimators.precomputed import PrecomputedKernels
from kernelweave.estimators.targets import read_sample_weight, read_targets
from kernelweave.estimators.training_rows import TrainingRows
from kernelweave.kernels.checks import check_finite
from kernelweave.kernels.normalise import Normalization
from kernelweave.solvers.lp import Lp
from kernelweave.solvers.problem import Solution
from kernelweave.threads import blocks, thread_map

_BLOCK_ENTRIES = 2**20  # of one kernel, for each thread that predicts
_BLOCK_ROWS = 4096
_SCALE_RATIO = 1e6  # past this, float32 loses the smaller kernel in a sum


class TrainingData(NamedTuple):
    stack: np.ndarray  # (n_kernels, n_kept, n_kept)
    targets: np.ndarray  # (n_problems, n_kept)
    factors: np.ndarray  # (n_problems, n_kept): class weights
    rows: TrainingRows
    y: np.ndarray  # as the user gave it
    names: list[str]  # of the kernels
    scales: np.ndarray | None  # of the kernels, where the solver is to apply them


class BaseMKL(BaseEstimator, ABC):
    kernels: Any
    normalize: Normalization
    n_jobs: int | None
    progress: bool
    random_state: Any

    @abstractmethod
    def _method(self, seed: int) -> Any:
        """The solver, which checks its own settings."""

    @abstractmethod
    def _encode(self, y: np.ndarray, sample_weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Targets, and factors on the samples' weights, each (n_problems, n)."""

    @abstractmethod
    def _solve(
        self, method: Any, stack: np.ndarray, targets: np.ndarray, costs: np.ndarray, **options: Any
    ) -> Solution:
        """`options` are the solver's n_jobs, progress and any scales."""

    def _tune(self, method: Any, data: TrainingData, seed: int) -> Any:
        """The solver with any setting that is chosen on the training data."""
        return method

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the kernel weights and the machines on their mixture.

        Parameters
        ----------
        X : (n, n_features) array, sparse matrix or DataFrame; or, for precomputed kernels,
            an (n, n, n_kernels) or (n, n) array. It is never changed.
        y : (n,) targets, or an (n, n_problems) matrix
        sample_weight : (n,), optional
            Multiplies C, and counts in widths and normalisation: 2 is a sample given twice.
        """
        for name in [name for name in vars(self) if name.endswith("_") or name == "_solution"]:
            delattr(self, name)
        seed, n_jobs = self._seed(), self._threads()
        method = self._method(seed)
        source = self._source(solver_scales=isinstance(method, Lp))
        X = source.read_training(self, X)
        y = read_targets(y, X.shape[0])
        sample_weight = read_sample_weight(sample_weight, len(y))
        targets, factors = self._encode(y, sample_weight)
        rows = source.rows(X, targets, sample_weight)
        targets, factors = targets.take(rows.kept, axis=1), factors.take(rows.kept, axis=1)
        stack = source.fit(X, rows, n_jobs, self.progress)
        _check_spreads(stack, source.names, self.normalize)

        data = TrainingData(stack, targets, factors, rows, y, source.names, source.scales)
        method = self._tune(method, data, seed)
        costs = factors * rows.weights()
        options: dict[str, Any] = {"n_jobs": n_jobs, "progress": self.progress}
        if data.scales is not None:
            options["scales"] = data.scales
        solution = self._solve(method, stack, targets, costs, **options)
        _check_finite_solution(solution, stack, source.names)
        if isinstance(source, PrecomputedKernels):
            source.check_support(X, solution.dual_coef)
            solution = source.centred(solution)
        self._warn_unless_converged(solution.converged, f"the gap is {solution.gap.max():.2g}")
        self._publish(solution, rows)
        self.kernel_names_ = np.array(source.names, object)
        self._kernels, self._solution = source, solution
        return self

    def _publish(self, solution: Solution, rows: TrainingRows) -> None:
        self.weights_ = solution.weights
        self.dual_coef_ = rows.spread(solution.dual_coef)
        self.intercept_ = solution.intercept
        self.duality_gap_ = solution.gap
        self.n_iter_ = solution.n_iter

    def _scores(self, X: Any) -> np.ndarray:
        """(n_samples, n_problems), a block of rows and one kernel at a time."""
        check_is_fitted(self)
        X = self._kernels.read(self, X)
        parts = thread_map(
            lambda rows: self._solution.decision(self._kernels.blocks(X[rows])),
            blocks(X.shape[0], min(_BLOCK_ENTRIES // self._kernels.n_train + 1, _BLOCK_ROWS)),
            self._threads(),
            "Predicting" if self.progress else None,
        )
        return np.concatenate(parts)

    def _source(self, solver_scales: bool) -> FeatureKernels | PrecomputedKernels:
        require(
            self.normalize in ("center", "variance", "trace", None),
            f"normalize must be 'center', 'variance', 'trace' or None, not {self.normalize!r}.",
        )
        if self._is_precomputed():
            return PrecomputedKernels(self.normalize, solver_scales)
        return FeatureKernels(parse_kernels(self.kernels), self.normalize)

    def _is_precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _threads(self) -> int:
        require(
            self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0),
            f"n_jobs must be None or an integer other than 0, not {self.n_jobs!r}.",
        )
        return int(effective_n_jobs(self.n_jobs))

    def _warn_unless_converged(self, converged: np.ndarray, detail: str) -> None:
        if not converged.all():
            advice = "Lower C, or raise tol or the limit on iterations."
            if self.normalize is None:
                advice += " A kernel of large scale acts as a large C: try normalize='center'."
            warnings.warn(
                f"{np.sum(~converged)} of {converged.size} problems did not converge: {detail}. "
                + advice,
                ConvergenceWarning,
                stacklevel=3,
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_solution")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.three_d_array = self._is_precomputed()
        tags.input_tags.sparse = not self._is_precomputed()
        tags.target_tags.multi_output = True
        return tags


def _check_spreads(stack: np.ndarray, names: list[str], normalize: Normalization) -> None:
    """A kernel whose diagonal and first row are one value puts all samples at one point."""
    spreads = []
    for block, name in zip(stack, names, strict=True):
        values = np.array([block.diagonal(), block[0]])
        check_finite(values, name)
        spreads.append(np.ptp(values))
    constant = [name for name, spread in zip(names, spreads, strict=True) if spread == 0]
    cause = "constant on the training samples, up to rounding"
    require(len(constant) < len(names), f"Every kernel is {cause}.")
    if constant:
        warnings.warn(f"Ignoring kernels that are {cause}: {'; '.join(constant)}.", stacklevel=3)
    ratio = float(max(spreads)) / float(min(spread for spread in spreads if spread))
    if normalize is None and ratio > _SCALE_RATIO:
        warnings.warn(
            f"The kernels' scales differ by a factor of {ratio:.0e}, which will decide the fit "
            "more than their content does. Use normalize='center'.",
            stacklevel=3,
        )


def _check_finite_solution(solution: Solution, stack: np.ndarray, names: list[str]) -> None:
    """NaN that the sampled checks missed shows here if the solver met it."""
    values = (solution.dual_coef, solution.weights, solution.intercept, solution.gap)
    finite = all(np.isfinite(value).all() for value in values)
    if not (finite and solution.converged.all()):
        for block, name in zip(stack, names, strict=True):
            check_finite(block, name)
    require(finite, "The kernels' values overflow in the solver. Use normalize='center'.")
