"""Support vector regression with learned kernel weights."""

import math
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array

from kernelweave.errors import require
from kernelweave.estimators.path import BaseLpMKL
from kernelweave.kernels.normalise import Normalization
from kernelweave.solvers.lp import Lp
from kernelweave.solvers.problem import Solution


class MKLRegressor(RegressorMixin, BaseLpMKL):
    """lp-norm multiple kernel regression, with one problem for each column of y.

    Parameters
    ----------
    epsilon : float
        Errors below this cost nothing. Like C, it is in the units of y.

    The other parameters and the attributes are those of `MKLClassifier`.
    `cv_scores_` holds negative mean squared errors.
    """

    def __init__(
        self,
        kernels: Any = None,
        *,
        p: Any = 4 / 3,
        C: float = 1.0,
        epsilon: float = 0.1,
        normalize: Normalization = "center",
        shared: bool = False,
        tol: float = 1e-3,
        max_iter: int = Lp.max_iter,
        cv: Any = 5,
        n_jobs: int | None = None,
        progress: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.kernels = kernels
        self.p = p
        self.C = C
        self.epsilon = epsilon
        self.normalize = normalize
        self.shared = shared
        self.tol = tol
        self.max_iter = max_iter
        self.cv = cv
        self.n_jobs = n_jobs
        self.progress = progress
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """(n_samples,) or (n_samples, n_targets), as y was."""
        scores = self._scores(X)
        return scores[:, 0] if self._y_is_vector else scores

    def _encode(self, y: np.ndarray, sample_weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        require(0 <= self.epsilon < math.inf, f"epsilon must be at least 0, not {self.epsilon}.")
        require(np.count_nonzero(sample_weight) > 1, "Regression needs more than 1 sample.")
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y", estimator=self)
        self._y_is_vector = y.ndim == 1
        targets = np.atleast_2d(y.T)
        return targets, np.ones(targets.shape)

    def _solve(
        self, method: Lp, stack: np.ndarray, targets: np.ndarray, costs: np.ndarray, **options: Any
    ) -> Solution:
        return method.regress(stack, targets, costs, self.epsilon, **options)

    def _strata(self, targets: np.ndarray) -> np.ndarray:
        return targets[0]

    def _held_out_score(self, scores: np.ndarray, targets: np.ndarray, costs: np.ndarray) -> float:
        return -float(np.average((scores - targets) ** 2, weights=costs))
