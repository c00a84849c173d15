"""Dual ascent for problems that share one vector of kernel weights (most often, one problem).

Each iteration solves a model in cache and then reads the stack once, to learn what the step did.
The model is exact to first order in every g_m. Its Hessian is one combined kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelweave.solvers.dual import Dual
from kernelweave.solvers.inner_loop import ascend
from kernelweave.solvers.norm import Norm
from kernelweave.solvers.problem import Solution
from kernelweave.solvers.working_set import Kernels, Model, RowCache, violations

P = dict(start=0.3, eta=0.03, drift=0.15, extra=0.3, rough=1, rough_eta=0.2, aim=0.3, log=0)
_PATIENCE = 25  # iterations without progress after which rounding has the last word


@dataclass
class _State:
    dual: Dual
    coef: np.ndarray
    products: np.ndarray  # (n_kernels, n): K_m @ coef
    step: np.ndarray
    intercept: float = 0.0
    cache: RowCache | None = None


class Ascent:
    """Call `start`, then `accept` and `propose` in turn until `done`. `best` holds the result."""

    best: Solution

    def __init__(
        self, kernels: Kernels, duals: Sequence[Dual], norm: Norm, tol: float, max_iter: int
    ) -> None:
        self.kernels, self.tol, self.max_iter = kernels, tol, max_iter
        n = kernels.n
        self.states = [
            _State(dual, np.zeros(n), np.zeros((kernels.count, n)), np.zeros(n)) for dual in duals
        ]
        self.g = np.zeros(kernels.count)
        self.restart(norm)

    def restart(self, norm: Norm) -> None:
        """Keep the coefficients as a warm start for another norm."""
        self.norm, self.weights = norm, norm.start
        self.n_iter = self._idle = 0
        self.gap = self._best_gap = np.inf
        self._best_dual = -np.inf
        self._slow = self.done = False

    def start(self, shared: RowCache) -> None:
        """A rough SVM on the starting weights, which costs one kernel's memory traffic."""
        self._shared = shared
        weights = self.weights
        for state in self.states:
            dual = state.dual
            model = Model.at(dual, state.coef, dual.targets, state.products[:1], weights, shared)
            spread = np.ptp(dual.targets[dual.upper > dual.lower])
            norm = self.g, self.g, weights, 1.0, weights
            ascend(
                shared.arrays(),
                tuple(model),
                norm,
                1.0,
                P["start"] * spread / 2,
                4 * len(model.coef),
            )
            state.step = model.coef

    def propose(self) -> None:
        """Set each state's step, and the weights that go with them."""
        rough = self.n_iter == 1 and self.norm.power > 1 and P["rough"]
        if rough:
            models = self._solve([self._shared] * len(self.states), P["rough_eta"])
            for state, (model, _) in zip(self.states, models, strict=True):
                guess = model.gradient.astype(float)
                free = (model.coef > model.lower) & (model.coef < model.upper) & (model.coef != 0)
                guess -= np.median(guess[free]) if free.any() else 0
                urge = violations(state.dual, model.coef, guess)
                urge[model.coef != state.coef] = np.inf
                self._choose(state, urge)
        else:
            for state in self.states:
                self._choose(state, violations(state.dual, state.coef, self._residuals(state)))
        share = np.clip(P["aim"] * self.tol / self.gap, P["eta"], 0.3)
        models = self._solve([state.cache for state in self.states], share)
        for state, (model, cache) in zip(self.states, models, strict=True):
            state.step = np.zeros(self.kernels.n)
            state.step[cache.members] = model.coef - state.coef[cache.members]

    def _residuals(self, state):
        return state.dual.targets - self.weights @ state.products - state.intercept

    def _choose(self, state, urge):
        cache = state.cache
        wanted = np.count_nonzero(urge >= 0)
        if cache is not None:
            drift = self._drift(cache)
            outside = urge.copy()
            outside[cache.members] = -np.inf
            new = np.flatnonzero(outside > 0)
            if (
                drift < (0.01 if self._slow else P["drift"])
                and len(cache.members) + len(new) <= cache.capacity
            ):
                if P["log"]:
                    print("   extend", len(new), "drift", drift)
                if len(new):
                    cache.extend(new)
                return
        size = min(
            int(wanted * (1 + P["extra"])) + 64,
            np.count_nonzero(state.dual.upper > state.dual.lower),
        )
        members = np.sort(np.argpartition(-urge, size - 1)[:size])
        if P["log"]:
            print("   build", size)
        state.cache = RowCache(self.kernels, self._significant(self.weights), members, size // 4)

    def _significant(self, weights):
        sizes = weights * self.kernels.sizes
        return np.where(sizes < 1e-3 * self.tol * sizes.sum(), 0, weights)

    def _drift(self, cache):
        now, then = self.weights * self.kernels.sizes, cache.weights * self.kernels.sizes
        return np.abs(now - self._scale(cache) * then).sum() / (now.sum() or 1)

    def _scale(self, cache):
        then = cache.weights @ self.kernels.sizes
        return self.weights @ self.kernels.sizes / then if then else 1.0

    def _solve(self, caches, share):
        weights = self.weights.copy()
        norm = self.g.copy(), np.maximum(self.g / 4, 0), self.norm.mix, self.norm.power, weights
        models, worst = [], 0.0
        for state, cache in zip(self.states, caches, strict=True):
            model = Model.at(
                state.dual, state.coef, self._residuals(state), state.products, weights, cache
            )
            worst = max(
                worst,
                float((model.gradient + model.up).max())
                - float((model.gradient + model.down).min()),
            )
            models.append((model, cache))
        size = max(len(cache.members) for cache in caches)
        turn = 64 + size // 8 if len(models) > 1 else 20 * size + 20000
        total = 0
        for _ in range((20 * size + 20000) // turn):
            steps = sum(
                ascend(cache.arrays(), tuple(model), norm, self._scale(cache), share * worst, turn)[
                    0
                ]
                for model, cache in models
            )
            total += steps
            if not steps:
                break
        if P["log"]:
            print("   steps", total, "viol", worst, "rows", cache._filled, weights.round(3))
        self.weights = self.norm.feasible(weights)
        return models

    def accept(self, changes: np.ndarray) -> None:
        """Take the steps, or part of them. `changes[m, k]` is K_m @ the step of state k."""
        pairs = list(zip(self.states, changes.transpose(1, 0, 2), strict=True))
        slope = sum(state.products @ state.step for state, _ in pairs)
        bend = sum(change @ state.step for state, change in pairs) / 2
        before = self.g
        self._advance(pairs, 1.0)
        self._measure()
        trusted = self.gap < 0.8 * self._best_gap
        self._slow = self.gap > 0.4 * self._best_gap
        if not trusted:
            length = self._line_search(before, slope, bend)
            if P["log"]:
                print("   length", length, self.gap)
            if length < 1:
                self._advance(pairs, length - 1)
                self._measure()
        self.n_iter += 1
        if P["log"]:
            print(self.n_iter, "gap", self.gap, "dual", self.dual_value, "smooth", self._smooth_gap)
        self._record()
        if self.n_iter > 1 and (trusted or self._smooth_gap < 0.5 * self.gap):
            self.norm.recentre(self.weights, self.gap)

    def _advance(self, pairs, length):
        for state, change in pairs:
            coef = np.clip(state.coef + length * state.step, state.dual.lower, state.dual.upper)
            near = 1e-14 * np.abs(state.step)
            for bound in (state.dual.lower, state.dual.upper, 0):
                coef = np.where(np.abs(coef - bound) <= near, bound, coef)
            state.coef = coef
            state.products += change if length == 1 else length * change
        self.g = sum(state.products @ state.coef for state in self.states) / 2

    def _line_search(self, g, slope, bend):
        def value(t):
            linear = sum(s.dual.linear(s.coef + (t - 1) * s.step) for s in self.states)
            return linear - self.norm.smooth(g + t * slope + t * t * bend)[0]

        length, best = 1.0, value(1.0)
        best += 1e-13 * abs(best)
        for _ in range(100):
            shorter = value(0.7 * length)
            if shorter <= best:
                break
            length, best = 0.7 * length, shorter
        return length

    def _measure(self):
        if self.norm.p == 1:
            self.weights = self.norm.feasible(self._significant(self.weights))
        self.primal_value, self.linear = float(self.weights @ self.g), 0.0
        for state in self.states:
            loss, state.intercept = state.dual.loss(self.weights @ state.products)
            self.primal_value += loss
            self.linear += state.dual.linear(state.coef)
        self.dual_value = self.linear - self.norm.exact(self.g)
        scale = abs(self.primal_value) or np.inf
        self.gap = max(self.primal_value - self.dual_value, 0) / scale
        self._smooth_gap = (self.primal_value - self.linear + self.norm.smooth(self.g)[0]) / scale

    def _record(self):
        count = len(self.states)
        rose = self.dual_value - self._best_dual > 1e-3 * self.gap * abs(self.primal_value)
        self._idle = 0 if rose or self.gap < 0.99 * self._best_gap else self._idle + 1
        self._best_dual = max(self._best_dual, self.dual_value)
        if self.gap < self._best_gap or self.n_iter == 1:
            self._best_gap, self.best_primal = self.gap, self.primal_value
            self.best = Solution(
                np.array([state.coef for state in self.states]),
                np.tile(self.weights, (count, 1)),
                np.array([state.intercept for state in self.states]),
                np.full(count, self.gap),
                np.full(count, self.gap <= self.tol),
                np.zeros(count, int),
            )
        self.best.n_iter[:] = self.n_iter
        self.done = (
            not self.gap > self.tol or self.n_iter >= self.max_iter or self._idle >= _PATIENCE
        )
