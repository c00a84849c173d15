"""Per-sample MKL: f(x) = sum_i alpha_i y_i sum_k gamma_ik K_k(x_i, x) + b (Yang et al., eq. 3).

Every gamma_i starts at shared weights. A round moves it on the simplex by S_ik (eq. 7), then fits
alpha to the margins of f itself. The rounds are a regularisation path, not a search for a fixed
point: validation inside the training samples says which way to go and when to stop.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from kernelweave.errors import require
from kernelweave.seeds import named_rng
from kernelweave.solvers.direct import check_settings
from kernelweave.solvers.fixed_weights import solve_fixed
from kernelweave.solvers.held_out import calibrated_loss, stratified_order
from kernelweave.solvers.leave_one_out import LeaveOneOut
from kernelweave.solvers.margins import MarginSolver, PerSampleFit, collect
from kernelweave.solvers.problem import Problems, Solution
from kernelweave.threads import one_blas_thread, thread_map

# +1 is the paper's: every support vector moves toward the kernels with the largest S_ik.
# -1 moves only the negative ones, toward the kernels in which they most resemble the positives.
_DIRECTIONS = {"auto": (1, -1), "margin": (1,), "counterexample": (-1,)}
_FOLDS = 5
_VALIDATION_SAMPLES = 400  # folds are validated until they have held out this many samples
_VALIDATION_TOL = 1e-2
_HALVINGS = 2  # of a step after which alpha does not settle
_MAX_DEVIATIONS = 3  # an outlier's gain counts as this many standard deviations at most


@dataclass(frozen=True)
class PerSample:
    """SVMs in which every support vector has its own kernel weights."""

    C: float = 1.0
    tol: float = 1e-3  # the largest violation of a margin condition
    start: Literal["loo", "uniform"] = "loo"  # the weights that all samples share at first
    update: Literal["auto", "margin", "counterexample"] = "auto"  # auto validates both
    step: float = 0.12  # a round's typical change of log gamma
    max_rounds: int = 8
    seed: int = 0

    def __post_init__(self) -> None:
        check_settings(self.C, self.tol)
        require(
            self.start in ("loo", "uniform"),
            f"start must be 'loo' or 'uniform', not {self.start!r}",
        )
        require(
            self.update in _DIRECTIONS,
            f"update must be one of {', '.join(map(repr, _DIRECTIONS))}, not {self.update!r}",
        )
        require(0 < self.step <= 10, f"step must be above 0 and at most 10, not {self.step}")
        require(self.max_rounds >= 0, f"max_rounds must be at least 0, not {self.max_rounds}")

    def fit(
        self, stack: np.ndarray, problems: Problems, *, n_jobs: int = 1, progress: bool = False
    ) -> Solution:
        if self.start == "loo":
            shared = LeaveOneOut(seed=self.seed).learn_weights(stack, problems, progress)
        else:
            shared = np.full(len(stack), 1 / len(stack))
        rounds, direction = 0, 0
        if self.max_rounds and np.count_nonzero(shared) > 1:
            run = partial(thread_map, n_jobs=n_jobs, progress="Validation" if progress else None)
            with one_blas_thread():
                rounds, direction = self._choose(stack, problems, shared, run)

        def solve(p: int) -> PerSampleFit:
            solver = MarginSolver(stack, problems.signs[p], self.C * problems.costs[p], self.tol)
            fit = first_fit(solver, shared)
            for _ in range(rounds):
                fit = next_fit(solver, fit, direction * self.step)
            return fit

        label = "Per-sample weights" if progress else None
        solution = collect(thread_map(solve, range(len(problems.signs)), n_jobs, label), self.tol)
        return replace(solution, chosen={"rounds": rounds, "direction": direction})

    def _choose(
        self, stack: np.ndarray, problems: Problems, shared: np.ndarray, run: Callable
    ) -> tuple[int, int]:
        """Rounds and direction. Each direction is followed until the validation loss rises."""
        order = stratified_order(problems, named_rng(self.seed, "per-sample validation"))
        folds = _validation_folds(order, problems)
        if not folds:
            return 0, 0
        held = np.concatenate(folds)
        truth = Problems(problems.signs[:, held], problems.costs[:, held], problems.exclusive)
        tol = max(self.tol, _VALIDATION_TOL)
        solvers = [
            MarginSolver(stack, signs, bounds, tol)
            for fold in folds
            for signs, bounds in zip(problems.signs, self.C * _without(problems, fold), strict=True)
        ]

        def scores(fits: list[PerSampleFit]) -> np.ndarray:
            by_fold = np.split(np.array([fit.margins.scores for fit in fits]), len(folds))
            return np.hstack([every[:, fold] for every, fold in zip(by_fold, folds, strict=True)])

        first = run(partial(first_fit, shared=shared), solvers)
        unit = scores(first).std(axis=1).mean() or 1.0  # a small C shrinks every score
        first_loss = calibrated_loss(scores(first) / unit, truth)[0]
        candidates = [(first_loss, 0, 0)]
        for direction in _DIRECTIONS[self.update]:
            fits, last_loss = first, first_loss
            for rounds in range(1, self.max_rounds + 1):
                jobs = [(*job, direction * self.step) for job in zip(solvers, fits, strict=True)]
                fits = run(lambda job: next_fit(*job), jobs)
                loss = calibrated_loss(scores(fits) / unit, truth)[0]
                if not loss < last_loss:
                    break
                candidates.append((loss, rounds, direction))
                last_loss = loss
        return min(candidates)[1:]


def first_fit(solver: MarginSolver, shared: np.ndarray) -> PerSampleFit:
    """An ordinary SVM: every sample has the (n_kernels,) weights `shared`."""
    gamma = np.broadcast_to(shared, (len(solver.signs), len(shared)))
    margins = solver.solve(gamma)
    if margins.violation > solver.tol:
        # Plain pairwise steps crawl on a low-rank kernel with a large C: start near the optimum.
        problem = Problems(solver.signs[None].astype(np.int8), (solver.upper - solver.lower)[None])
        near = solve_fixed(solver.stack, problem, shared, 1.0, solver.tol)
        start = replace(margins, dual_coef=near.dual_coef[0], intercept=near.intercept[0])
        margins = solver.solve(gamma, start)
    return PerSampleFit(gamma, margins, margins.violation, 0)


def next_fit(solver: MarginSolver, fit: PerSampleFit, step: float) -> PerSampleFit:
    """One round, in the direction of the sign of `step`; or `fit`, if alpha would not settle."""
    if not fit.residual <= solver.tol:
        return fit
    support, kernels = np.flatnonzero(fit.margins.dual_coef), np.flatnonzero(fit.gamma.any(axis=0))
    cells = np.ix_(support, kernels)
    coef, weights = fit.margins.dual_coef[support, None], fit.gamma[cells]
    gains = np.sign(coef) * solver.kernel_scores(fit.margins.dual_coef, kernels)  # 2 S / alpha
    size = np.sum(np.abs(coef) * weights * gains**2)
    gains -= (weights * gains).sum(axis=1, keepdims=True)
    spread = np.sum(np.abs(coef) * weights * gains**2)
    if not spread > 1e-10 * size:  # the kernels differ only by rounding
        return fit
    gains = np.clip(gains * np.sqrt(np.abs(coef).sum() / spread), -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
    if step < 0:
        gains *= coef < 0
    for halvings in range(_HALVINGS + 1):
        moved = weights * np.exp(step / 2**halvings * gains)
        gamma = fit.gamma.copy()
        gamma[cells] = moved / moved.sum(axis=1, keepdims=True)
        margins = solver.solve(gamma, fit.margins, solver.max_steps // 10)
        if margins.violation <= solver.tol:
            return PerSampleFit(gamma, margins, margins.violation, fit.rounds + 1)
    return fit


def _validation_folds(order: np.ndarray, problems: Problems) -> list[np.ndarray]:
    """Stratified folds, less the samples without which a problem would have only one sign."""
    folds: list[np.ndarray] = []
    for first in range(_FOLDS):
        fold = order[first::_FOLDS]
        for side in (problems.signs > 0, problems.signs < 0):
            emptied = ~(side & (_without(problems, fold) > 0)).any(axis=1)
            fold = fold[~(side & (problems.costs > 0))[emptied][:, fold].any(axis=0)]
        if len(fold) and sum(map(len, folds)) < _VALIDATION_SAMPLES:
            folds.append(fold)
    return folds


def _without(problems: Problems, samples: np.ndarray) -> np.ndarray:
    costs = problems.costs.copy()
    costs[:, samples] = 0
    return costs
