"""Per-sample MKL: f(x) = sum_i alpha_i y_i sum_k gamma_ik K_k(x_i, x) + b (Yang et al., eq. 3).

Every gamma_i starts at shared weights. A round moves it on the simplex toward the kernels with the
largest S_ik (eq. 7), then fits alpha to the margins of f itself. Validation inside the training
samples picks the number of rounds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np

from kernelweave.errors import require
from kernelweave.seeds import named_rng
from kernelweave.solvers.held_out import calibrated_loss, stratified_order
from kernelweave.solvers.leave_one_out import LeaveOneOut
from kernelweave.solvers.margins import MarginSolver, PerSampleFit, collect
from kernelweave.solvers.problem import Problems, Solution
from kernelweave.threads import thread_map

_FOLDS = 5
# Folds are validated until they have held out this many samples.
_VALIDATION_SAMPLES = 600
# A step after which alpha does not settle is halved, this many times at most.
_HALVINGS = 2


@dataclass(frozen=True)
class PerSample:
    """SVMs in which every support vector has its own kernel weights."""

    C: float = 1.0
    tol: float = 1e-3  # the largest violation of a margin condition
    start: Literal["loo", "uniform"] = "loo"
    step: float = 0.3  # a round's root-mean-square change of log gamma
    max_rounds: int = 6
    seed: int = 0

    def __post_init__(self) -> None:
        require(0 < self.C < np.inf, f"C must be positive and finite, not {self.C}")
        require(0 < self.tol < 1, f"tol must be between 0 and 1, not {self.tol}")
        require(self.start in ("loo", "uniform"), f"start must be loo or uniform, not {self.start}")
        require(0 < self.step <= 10, f"step must be above 0 and at most 10, not {self.step}")
        require(self.max_rounds >= 0, f"max_rounds must be at least 0, not {self.max_rounds}")

    def fit(
        self, stack: np.ndarray, problems: Problems, *, n_jobs: int = 1, progress: bool = False
    ) -> Solution:
        if self.start == "loo":
            shared = LeaveOneOut(seed=self.seed).learn_weights(stack, problems, progress)
        else:
            shared = np.full(len(stack), 1 / len(stack))
        rounds = self._choose_rounds(stack, problems, shared, n_jobs, progress)

        def solve(p: int) -> PerSampleFit:
            path = self.path(stack, problems.signs[p], problems.costs[p], shared)
            return next(islice(path, rounds, None))

        label = "Per-sample weights" if progress else None
        fits = thread_map(solve, range(len(problems.signs)), n_jobs, label)
        return replace(collect(fits, self.tol), chosen={"rounds": rounds})

    def path(
        self, stack: np.ndarray, signs: np.ndarray, costs: np.ndarray, shared: np.ndarray
    ) -> Iterator[PerSampleFit]:
        """Gamma (n, n_kernels) and the fit of one problem after 0, 1, 2, ... rounds."""
        solver = MarginSolver(stack, signs, self.C * costs)
        kernels = np.flatnonzero(shared)
        gamma = np.tile(shared, (len(signs), 1))
        fit = solver.solve(gamma, self.tol)
        budget = 5 * fit.steps + 1000
        step, rounds = self.step, 0
        yield PerSampleFit(gamma, fit, fit.violation, rounds)
        while fit.violation <= self.tol and step >= self.step / 2**_HALVINGS:
            cells = np.ix_(np.flatnonzero(fit.dual_coef), kernels)
            coef = fit.dual_coef[cells[0]]
            gains = np.sign(coef) * solver.kernel_scores(fit.dual_coef, kernels)
            gains -= (gamma[cells] * gains).sum(axis=1, keepdims=True)
            spread = np.sqrt((np.abs(coef) * gamma[cells] * gains**2).sum() / np.abs(coef).sum())
            if not spread > 1e-6:
                break
            moved = gamma[cells] * np.exp(step * np.clip(gains / spread, -3, 3))
            proposal = gamma.copy()
            proposal[cells] = moved / moved.sum(axis=1, keepdims=True)
            trial = solver.solve(proposal, self.tol, fit, budget)
            if trial.violation <= self.tol:
                gamma, fit, rounds = proposal, trial, rounds + 1
                yield PerSampleFit(gamma, fit, fit.violation, rounds)
            else:
                step /= 2
        while True:
            yield PerSampleFit(gamma, fit, fit.violation, rounds)

    def _choose_rounds(
        self, stack: np.ndarray, problems: Problems, shared: np.ndarray, n_jobs: int, progress: bool
    ) -> int:
        order = stratified_order(problems, named_rng(self.seed, "per-sample validation"))
        n_folds = min(_FOLDS, -(-_VALIDATION_SAMPLES * _FOLDS // len(order)))
        folds = [order[fold::_FOLDS] for fold in range(n_folds)]

        def validate(p: int) -> np.ndarray:
            signs, scores = problems.signs[p], []
            for fold in folds:
                costs = problems.costs[p].copy()
                costs[fold] = 0
                if np.ptp(signs[costs > 0]) == 0:
                    scores.append(np.full((self.max_rounds + 1, len(fold)), signs[costs > 0][0]))
                    continue
                path = islice(self.path(stack, signs, costs, shared), self.max_rounds + 1)
                scores.append(np.array([fit.margins.scores[fold] for fit in path]))
            return np.hstack(scores)

        label = "Choosing the rounds" if progress else None
        scores = np.stack(thread_map(validate, range(len(problems.signs)), n_jobs, label), axis=1)
        held = np.concatenate(folds)
        truth = Problems(problems.signs[:, held], problems.costs[:, held], problems.exclusive)
        return int(np.argmin(thread_map(lambda s: calibrated_loss(s, truth)[0], list(scores))))
