"""Kernels computed from groups of columns of a table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot
from sklearn.utils.validation import check_array, validate_data
from tqdm import tqdm

from kernelweave import kernels
from kernelweave.errors import require
from kernelweave.estimators.kernel import Kernel
from kernelweave.estimators.training_rows import TrainingRows
from kernelweave.kernels.checks import check_finite, check_kernel
from kernelweave.kernels.memory import check_kernel_memory
from kernelweave.kernels.normalise import Normaliser, Normalization, pair_mean
from kernelweave.threads import thread_map


class FeatureKernels:
    def __init__(self, specs: list[Kernel], normalize: Normalization) -> None:
        self.specs = specs
        self.normalize = normalize
        self.names = [spec.label for spec in specs]
        self.scales = None  # these kernels are normalised as they are computed

    def read_training(self, estimator: Any, X: Any) -> Any:
        """Return the columns that some kernel uses. A DataFrame's others may hold anything."""
        X = _as_table(estimator, X, reset=True)
        names = getattr(estimator, "feature_names_in_", None)
        groups = [spec.positions(X.shape[1], names) for spec in self.specs]
        self.used = np.unique(np.concatenate(groups))
        self.groups = [np.searchsorted(self.used, group) for group in groups]
        X = self._used_columns(estimator, X)
        check_kernel_memory(len(self.specs), X.shape[0], X.shape[0], X.dtype.itemsize)
        return X

    def read(self, estimator: Any, X: Any) -> Any:
        return self._used_columns(estimator, _as_table(estimator, X, reset=False))

    def _used_columns(self, estimator: Any, X: Any) -> Any:
        if isinstance(X, pd.DataFrame):
            X = _as_numbers(estimator, X.iloc[:, self.used])
        elif len(self.used) < X.shape[1]:
            X = X[:, self.used]
        if sparse.issparse(X):
            X = sparse.csr_array(X, copy=True)
            X.sum_duplicates()
            X.eliminate_zeros()
        return X

    def rows(self, X: Any, targets: np.ndarray, sample_weight: np.ndarray) -> TrainingRows:
        return TrainingRows.distinct(X, targets, sample_weight)

    def fit(self, X: Any, rows: TrainingRows, n_jobs: int, progress: bool) -> np.ndarray:
        """Learn widths and normalisation; return the (n_kernels, n, n) stack in X's precision."""
        n = self.n_train = len(rows.kept)
        X, shares = X[rows.kept], rows.shares()
        self.measures: list[_Measure] = []
        for spec, group in zip(self.specs, self.groups, strict=True):
            last = self.measures[-1] if self.measures else None
            if last is None or not last.serves(spec, group):
                last = _Measure(spec, group, X, shares, self.normalize == "center")
            self.measures.append(last)

        stack = np.empty((len(self.specs), n, n), X.dtype)
        for m in tqdm(range(len(stack)), "Kernels", leave=False) if progress else range(len(stack)):
            repeated = m > 0 and self.measures[m] is self.measures[m - 1]
            stack[m] = stack[m - 1] if repeated else self.measures[m].compute(None, n_jobs)

        def normalise(m: int) -> Normaliser:
            spec, block = self.specs[m], stack[m]
            check_finite(block, spec.label)
            if callable(spec.kind):
                check_kernel(block, spec.label, whole=True)
            width = spec.width * (pair_mean(block, shares) or 1.0) if spec.is_distance else 0.0
            Normaliser(width, 1.0, np.empty(0)).transform(block)
            normaliser = Normaliser.fit_transform(block, self.normalize, shares=shares)
            return replace(normaliser, width=width)

        self.normalisers = thread_map(normalise, range(len(stack)), n_jobs)
        return stack

    def blocks(self, X: Any) -> Iterator[np.ndarray]:
        """One (n_samples, n_train) block a kernel."""
        for m, measure in enumerate(self.measures):
            if m == 0 or measure is not self.measures[m - 1]:
                raw = measure.compute(X)
                check_finite(raw, self.names[m])
            yield self.normalisers[m].transform(raw.astype(float))


class _Measure:
    """A kernel or distance against the training rows, before width and normalisation."""

    def __init__(
        self, spec: Kernel, columns: np.ndarray, X: Any, shares: np.ndarray | None, centred: bool
    ) -> None:
        self.spec, self.columns, self.is_sparse = spec, columns, sparse.issparse(X)
        # Moving the origin into the data keeps a large offset, as of dates, from eating digits.
        movable = spec.kind == "rbf" or (spec.kind == "linear" and centred)
        self.origin = X[0, columns].astype(float) if movable and not self.is_sparse else None
        self.train = self._select(X)
        self.norms = row_norms(self.train, squared=True)
        self.mean_norm = np.average(self.norms, weights=shares) or 1.0

    def serves(self, spec: Kernel, columns: np.ndarray) -> bool:
        """Whether another kernel differs from this one in its width alone."""
        same_distance = spec.is_distance and spec.kind == self.spec.kind
        return same_distance and np.array_equal(columns, self.columns)

    def compute(self, X: Any, n_jobs: int = 1) -> np.ndarray:
        """(n_samples, n_train); for the training rows themselves if X is None."""
        rows, kind = self.train if X is None else self._select(X), self.spec.kind
        if callable(kind):
            return self._call(kind, rows)
        if kind in ("chi2", "intersection"):
            function = kernels.chi2_distance if kind == "chi2" else kernels.intersection_kernel
            return function(rows, None if X is None else self.train, n_jobs=n_jobs)
        block = safe_sparse_dot(rows, self.train.T, dense_output=True)
        if kind == "rbf":
            block *= -2
            block += row_norms(rows, squared=True)[:, None]
            block += self.norms
            np.maximum(block, 0, out=block)
        elif kind == "poly":
            block /= self.mean_norm
            block += 1
            block **= self.spec.degree
        return block

    def _select(self, X: Any) -> Any:
        rows = X[:, self.columns].astype(float, copy=False)
        if sparse.issparse(rows) != self.is_sparse:
            rows = sparse.csr_array(rows) if self.is_sparse else rows.toarray()
        if self.spec.kind in ("chi2", "intersection"):
            require(
                rows.min() >= 0,
                f"Negative values in data: kernel {self.spec.label} needs histograms or other "
                "non-negative columns. Do not centre or standardise them.",
            )
        return rows if self.origin is None else rows - self.origin

    def _call(self, function: Any, rows: Any) -> np.ndarray:
        # Copies, since the model must outlive a function that works in place.
        block = function(rows.copy(), self.train.copy())
        block = np.asarray(block.toarray() if sparse.issparse(block) else block, float)
        expected = (rows.shape[0], self.train.shape[0])
        require(
            block.shape == expected,
            f"Kernel {self.spec.label} must take two arrays of rows and return their kernel "
            f"matrix, here of shape {expected}, but it returned the shape {block.shape}.",
        )
        return block


def _as_table(estimator: Any, X: Any, reset: bool) -> Any:
    require(
        getattr(X, "ndim", 2) <= 2,
        "X has more than two axes. For a stack of kernels, set kernels='precomputed'.",
    )
    table = X if isinstance(X, pd.DataFrame) else _as_numbers(estimator, X)
    validate_data(estimator, X, skip_check_array=True, reset=reset)
    return table


def _as_numbers(estimator: Any, X: Any) -> Any:
    floats = [np.float64, np.float32]
    return check_array(X, accept_sparse="csr", dtype=floats, estimator=estimator, input_name="X")
