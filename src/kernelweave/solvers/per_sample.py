"""Per-sample MKL: f(x) = sum_i alpha_i y_i sum_k gamma_ik K_k(x_i, x) + b (Yang et al., eq. 3).

Every gamma_i starts at shared weights. A round moves it on the simplex by S_ik (eq. 7), then fits
alpha to the margins of f itself. The rounds are a regularisation path, not a search for a fixed
point: validation inside the training samples says which way to go and when to stop.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kernelweave.errors import require
from kernelweave.seeds import named_rng
from kernelweave.solvers.calibration import calibrated_loss
from kernelweave.solvers.direct import check_settings
from kernelweave.solvers.fixed_weights import solve_fixed
from kernelweave.solvers.held_out import only, stratified_folds, without
from kernelweave.solvers.leave_one_out import LeaveOneOut
from kernelweave.solvers.margins import MarginSolver, PerSampleFit, collect
from kernelweave.solvers.mixed_rows import RowMemory, shared_kernel
from kernelweave.solvers.problem import Problems, Solution, read_only
from kernelweave.solvers.products import multiplier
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
    step: float = 0.24  # a round's typical change of log gamma
    max_rounds: int = 4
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
            shared = LeaveOneOut(seed=self.seed).learn_weights(stack, problems, n_jobs, progress)
        else:
            shared = np.full(len(stack), 1 / len(stack))
        start = Start(stack, shared, self.C)
        rounds, direction = 0, 0
        if self.max_rounds and np.count_nonzero(shared) > 1:
            with one_blas_thread():
                rounds, direction = self._choose(start, problems, n_jobs, progress)

        solvers = start.solvers(problems, self.tol)
        label = "Per-sample weights" if progress else None
        fits = thread_map(start.first_fit, solvers, n_jobs, label)
        for _ in range(rounds):
            fits = Round(start, solvers, fits, n_jobs, label).take(direction * self.step)
        solution = collect(fits, self.tol)
        return replace(solution, chosen={"rounds": rounds, "direction": direction})

    def _choose(
        self, start: "Start", problems: Problems, n_jobs: int, progress: bool
    ) -> tuple[int, int]:
        """Rounds and direction. Each direction is followed until the validation loss rises."""
        folds = stratified_folds(problems, _FOLDS, named_rng(self.seed, "per-sample validation"))
        folds = folds[: np.searchsorted(np.cumsum([*map(len, folds)]), _VALIDATION_SAMPLES) + 1]
        if not folds:
            return 0, 0
        truth = only(problems, np.concatenate(folds))
        tol = max(self.tol, _VALIDATION_TOL)
        solvers = [one for fold in folds for one in start.solvers(without(problems, fold), tol)]
        label = "Validation" if progress else None

        def scores(fits: list[PerSampleFit]) -> np.ndarray:
            by_fold = np.split(np.array([fit.margins.scores for fit in fits]), len(folds))
            return np.hstack([every[:, fold] for every, fold in zip(by_fold, folds, strict=True)])

        first = thread_map(start.first_fit, solvers, n_jobs, label)
        unit = scores(first).std(axis=1).mean() or 1.0  # a small C shrinks every score
        first_loss = calibrated_loss(scores(first) / unit, truth)[0]
        candidates = [(first_loss, 0, 0)]
        first_round = Round(start, solvers, first, n_jobs, label)
        for direction in _DIRECTIONS[self.update]:
            fits, last_loss = first, first_loss
            for rounds in range(1, self.max_rounds + 1):
                coming = first_round if rounds == 1 else Round(start, solvers, fits, n_jobs, label)
                fits = coming.take(direction * self.step)
                loss = calibrated_loss(scores(fits) / unit, truth)[0]
                if not loss < last_loss:
                    break
                candidates.append((loss, rounds, direction))
                last_loss = loss
        return min(candidates)[1:]


class Start:
    """What all problems begin from: the (n_kernels,) weights `shared`, and their one kernel."""

    def __init__(self, stack: np.ndarray, shared: np.ndarray, C: float) -> None:
        self.stack, self.C = read_only(stack), C
        self.used = np.flatnonzero(shared)
        self.gamma = np.broadcast_to(shared, (stack.shape[1], len(shared)))
        self.kernel = shared_kernel(stack, shared)
        self.memory = RowMemory(stack)

    def solvers(self, problems: Problems, tol: float) -> list[MarginSolver]:
        return [
            MarginSolver(self.stack, signs, self.C * costs, tol, memory=self.memory)
            for signs, costs in zip(problems.signs, problems.costs, strict=True)
        ]

    def first_fit(self, solver: MarginSolver) -> PerSampleFit:
        """An ordinary SVM."""
        bounds, ones = solver.upper - solver.lower, np.ones((len(self.gamma), 1))
        plain = MarginSolver(self.kernel, solver.signs, bounds, solver.tol, memory=self.memory)
        margins = plain.solve(ones)
        if margins.violation > solver.tol:
            # Pairwise steps crawl on a low-rank kernel with a large C: start near the optimum.
            problem = Problems(solver.signs[None].astype(np.int8), bounds[None])
            near = solve_fixed(self.kernel, problem, np.ones(1), 1.0, solver.tol)
            start = replace(margins, dual_coef=near.dual_coef[0], intercept=near.intercept[0])
            margins = plain.solve(ones, start)
        return PerSampleFit(self.gamma, margins, margins.violation, 0)


class Round:
    """The way on from one fit of each problem."""

    def __init__(
        self,
        start: Start,
        solvers: list[MarginSolver],
        fits: list[PerSampleFit],
        n_jobs: int = 1,
        label: str | None = None,
    ) -> None:
        self.start, self.solvers, self.fits = start, solvers, fits
        self.n_jobs, self.label = n_jobs, label
        coefs = np.array([fit.margins.dual_coef for fit in fits])
        multiply, used = multiplier(coefs), start.used
        products = np.empty((len(used), *coefs.shape))  # one read of the stack serves all problems
        thread_map(lambda k: multiply(start.stack[used[k]], products[k]), range(len(used)), n_jobs)
        self.gains = [_gains(fit, used, products[:, p]) for p, fit in enumerate(fits)]

    def take(self, step: float) -> list[PerSampleFit]:
        """In the direction of the sign of `step`. A fit stays if its alpha would not settle."""
        problems = range(len(self.fits))
        return thread_map(lambda p: self._next_fit(p, step), problems, self.n_jobs, self.label)

    def _next_fit(self, p: int, step: float) -> PerSampleFit:
        solver, fit, gains = self.solvers[p], self.fits[p], self.gains[p]
        if gains is None or not fit.residual <= solver.tol:
            return fit
        support = np.flatnonzero(fit.margins.dual_coef)
        cells = np.ix_(support, self.start.used)
        if step < 0:
            gains = gains * (fit.margins.dual_coef[support, None] < 0)
        for halvings in range(_HALVINGS + 1):
            moved = fit.gamma[cells] * np.exp(step / 2**halvings * gains)
            gamma = fit.gamma.copy()
            gamma[cells] = moved / moved.sum(axis=1, keepdims=True)
            margins = solver.solve(gamma, fit.margins, solver.max_steps // 10)
            if margins.violation <= solver.tol:
                return PerSampleFit(gamma, margins, margins.violation, fit.rounds + 1)
        return fit


def _gains(fit: PerSampleFit, used: np.ndarray, products: np.ndarray) -> np.ndarray | None:
    """(n_support, len(used)), from each K_k @ coef. None if the kernels differ only by rounding."""
    support = np.flatnonzero(fit.margins.dual_coef)
    coef, weights = fit.margins.dual_coef[support, None], fit.gamma[np.ix_(support, used)]
    gains = np.sign(coef) * products[:, support].T  # 2 S / alpha
    size = np.sum(np.abs(coef) * weights * gains**2)
    gains -= (weights * gains).sum(axis=1, keepdims=True)
    spread = np.sum(np.abs(coef) * weights * gains**2)
    if not spread > 1e-10 * size:
        return None
    return np.clip(gains * np.sqrt(np.abs(coef).sum() / spread), -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
