"""Kernels that the user computed: arrays of shape (n_samples, n_train, n_kernels)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from kernelweave.errors import InputError, require
from kernelweave.estimators.training_rows import TrainingRows
from kernelweave.kernels.checks import (
    SUBSET_SAMPLES,
    WHOLE_SAMPLES,
    check_finite,
    check_kernel,
    check_samples,
)
from kernelweave.kernels.memory import check_kernel_memory
from kernelweave.kernels.normalise import Normaliser, Normalization
from kernelweave.solvers.problem import Solution
from kernelweave.threads import blocks, thread_map

# A larger stack that needs no copy is not read in full: that would take longer than the fit.
_WHOLE_ENTRIES = 2**23
_RUN_ENTRIES = 2**16
_SCALE = 1e20
_OFFSET = 32  # times its variance that a kernel's diagonal may be, if it is not to be centred
_GROUP = 16  # interleaved kernels that share a cache line
_AXES = "Precomputed kernels have the shape (n_samples, n_train, n_kernels)"
_TRANSPOSE = " For a stack with the kernels first, pass np.asarray(stack).transpose(1, 2, 0)."


class PrecomputedKernels:
    def __init__(self, normalize: Normalization, solver_scales: bool) -> None:
        """`solver_scales`: the solver takes `scales`, and centring would not change its answer."""
        self.normalize, self.solver_scales = normalize, solver_scales
        self.scales: np.ndarray | None = None

    def read_training(self, estimator: Any, X: Any) -> np.ndarray:
        validate_data(estimator, X, skip_check_array=True)
        stack = _as_stack(estimator, X)
        n, n_columns, n_kernels = stack.shape
        if n != n_columns:
            _check_single_kernel(stack)
            raise InputError(
                f"{_AXES}, square in the first two axes for training, but X has the shape "
                f"{np.shape(X)}." + (_TRANSPOSE if n_columns == n_kernels else "")
            )
        self.names = [str(m) for m in range(n_kernels)]
        self.n_train = n
        return stack

    def read(self, estimator: Any, X: Any) -> np.ndarray:
        stack = _as_stack(estimator, X)
        expected = (self.n_train, len(self.names))
        if stack.shape[1:] != expected:
            _check_single_kernel(stack)
            if np.ndim(X) == 3 or len(self.names) > 1:
                raise InputError(
                    f"{_AXES}, here (n_samples, {expected[0]}, {expected[1]}), but X has the shape "
                    f"{np.shape(X)}." + (_TRANSPOSE if stack.shape[::2] == expected[::-1] else "")
                )
        validate_data(estimator, X, skip_check_array=True, reset=False)
        return stack

    def rows(self, X: np.ndarray, targets: np.ndarray, sample_weight: np.ndarray) -> TrainingRows:
        return TrainingRows.unchanged(sample_weight)

    def fit(self, X: np.ndarray, rows: TrainingRows, n_jobs: int, progress: bool) -> np.ndarray:
        """Return the (n_kernels, n, n) training stack: a view of X where that is possible.

        If this sets `scales`, the stack is not normalised: the solver must apply them, and its
        solution must go through `centred`.
        """
        stack, shares = X.transpose(2, 0, 1), rows.shares()
        copy = not stack.flags.c_contiguous or stack.dtype != _float_type(X)
        if copy := copy or (self.normalize is not None and not self.solver_scales):
            stack = _training_copy(X, n_jobs)
        self.integers = X.dtype.kind != "f"
        read = copy or self.normalize is not None
        whole = read or stack.size <= _WHOLE_ENTRIES or len(X) <= WHOLE_SAMPLES

        def prepare(m: int) -> Normaliser:
            check_kernel(stack[m], self.names[m], whole=whole, integers=self.integers)
            return Normaliser.fit(stack[m], self.normalize, shares)

        label, each = "Preparing kernels" if progress else None, range(len(stack))
        self.normalisers = thread_map(prepare, each, n_jobs if read else 1, label)
        if self.normalize is None:
            return stack
        scales = np.array([normaliser.scale for normaliser in self.normalisers])
        if self.solver_scales and _scale_safely(stack, scales):
            self.scales = scales
            return stack
        stack = stack if copy else _training_copy(X, n_jobs)
        thread_map(lambda m: self.normalisers[m].transform(stack[m]), each, n_jobs)
        return stack

    def centred(self, solution: Solution) -> Solution:
        """Coefficients that sum to 0 make centring a shift of all scores, here of the intercept."""
        if self.scales is None or self.normalize != "center":
            return solution
        means = np.array([normaliser.column_means for normaliser in self.normalisers], float)
        shifts = solution.weights * self.scales * (solution.dual_coef @ means.T)
        return replace(solution, intercept=solution.intercept + shifts.sum(axis=1))

    def check_support(self, X: np.ndarray, dual_coef: np.ndarray) -> None:
        """Back the sampled checks by testing the samples that the solution leans on most."""
        if self.n_train > WHOLE_SAMPLES:
            heaviest = np.sort(np.argsort(-np.abs(dual_coef).sum(axis=0))[:SUBSET_SAMPLES])
            for m, name in enumerate(self.names):
                check_samples(X[:, :, m], heaviest, name, self.integers)

    def blocks(self, X: np.ndarray) -> Iterator[np.ndarray]:
        """One (n_samples, n_train) block a kernel."""
        interleaved = abs(X.strides[2]) < abs(X.strides[1])
        copy = True if self.normalize and not interleaved else None
        for group in blocks(len(self.names), _GROUP):
            stack = X[:, :, group]
            stack = _kernels_first(stack) if interleaved else stack.transpose(2, 0, 1)
            for m, raw in enumerate(stack, group.start):
                block = np.array(raw, _float_type(X), copy=copy, order="C")
                check_finite(block, self.names[m])
                yield self.normalisers[m].transform(block)


def _scale_safely(stack: np.ndarray, scales: np.ndarray) -> bool:
    """Whether the solver's float32 can hold the scales, and the kernels without centring."""
    diagonals = stack.diagonal(0, 1, 2)
    sizes = diagonals.mean(axis=1, dtype=float) * scales
    # The solver sizes a kernel by its diagonal. That misleads for one that is definite only once
    # centred, such as a negated distance.
    bounded = (sizes > 0.99) & (0.99 * np.abs(stack[:, 0]).max(axis=1) <= diagonals.max(axis=1))
    return bool((bounded & (sizes < _OFFSET) & (scales > 1 / _SCALE) & (scales < _SCALE)).all())


def _training_copy(X: np.ndarray, n_jobs: int) -> np.ndarray:
    check_kernel_memory(X.shape[2], len(X), len(X), _float_type(X).itemsize)
    return _kernels_first(X, n_jobs)


def _kernels_first(X: np.ndarray, n_jobs: int = 1) -> np.ndarray:
    """A C-contiguous (n_kernels, n_samples, n_train) copy."""
    original = X.transpose(2, 0, 1)
    stack = np.empty(original.shape, _float_type(X))
    # A few rows at a time stay in cache while their kernels are pulled apart.
    runs = blocks(len(X), _RUN_ENTRIES // X[0].size + 1)
    thread_map(lambda at: np.copyto(stack[:, at], original[:, at]), runs, n_jobs)
    return stack


def _as_stack(estimator: Any, X: Any) -> np.ndarray:
    X = check_array(X, allow_nd=True, ensure_all_finite=False, estimator=estimator, input_name="X")
    require(X.ndim <= 3 and X.size, f"{_AXES}, but X has the shape {X.shape}.")
    return np.atleast_3d(X)


def _check_single_kernel(stack: np.ndarray) -> None:
    """scikit-learn reports NaN in a matrix ahead of a wrong shape."""
    if stack.shape[2] == 1:
        check_finite(stack, "0")


def _float_type(X: np.ndarray) -> np.dtype:
    return np.dtype(np.float32 if X.dtype.kind == "f" and X.itemsize <= 4 else np.float64)
