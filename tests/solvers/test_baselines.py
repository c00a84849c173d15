"""Centred alignment and LP-beta against their definitions, written out for cvxpy."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from kernelweave.errors import InputError
from kernelweave.solvers import alignment
from kernelweave.solvers.alignment import aligned_weights
from kernelweave.solvers.lp_beta import HeldOutMargins, LpBeta, maximise_soft_margin
from kernelweave.solvers.problem import Problems

TASKS = ["multi-class", "multi-label", "binary"]


def task(kind, n=60):
    """Synthetic: four kernels, not centred, of which the last is noise. Costs are 0, 1 or 2."""
    rng = np.random.default_rng(0)
    positive = np.eye(3)[np.arange(n) % 3] > 0
    if kind != "multi-class":
        positive = rng.random((n, 3)) < [0.5, 0.3, 0.2]
    views = [strength * positive + rng.normal(size=(n, 3)) for strength in (2, 2, 1.5, 0)]
    stack = np.array([rbf_kernel(view, gamma=0.2) for view in views])
    signs = np.where(positive.T, 1, -1).astype(np.int8)[: 1 if kind == "binary" else 3]
    costs = np.tile(rng.integers(0, 3, n).astype(float), (len(signs), 1))
    return stack, Problems(signs, costs, kind == "multi-class")


@pytest.mark.parametrize("kind", TASKS)
def test_alignment_solves_its_quadratic_program_on_repeated_samples(kind, monkeypatch):
    monkeypatch.setattr(alignment, "_BLOCK_ENTRIES", 2000)
    stack, problems = task(kind)
    stack *= np.array([1, 30, 0.1, 1])[:, None, None]
    rows = np.repeat(np.arange(60), problems.costs[0].astype(int))
    centre, signs = np.eye(len(rows)) - 1 / len(rows), problems.signs[:, rows].astype(float)
    centred = np.array([(centre @ K[np.ix_(rows, rows)] @ centre).ravel() for K in stack])
    v = cp.Variable(4, nonneg=True)
    objective = cp.quad_form(v, centred @ centred.T) - 2 * centred @ (signs.T @ signs).ravel() @ v
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    assert np.sum(v.value > 1e-3) > 1
    assert_allclose(aligned_weights(stack, problems), v.value / v.value.sum(), atol=1e-5)


def test_alignment_gives_a_constant_kernel_no_weight():
    stack, problems = task("multi-class")
    padded = np.array([*stack, np.full((60, 60), 0.3)], np.float32)
    expected = np.append(aligned_weights(stack, problems), 0)
    assert_allclose(aligned_weights(padded, problems), expected, atol=1e-5)


@pytest.mark.parametrize("kind", TASKS)
@pytest.mark.parametrize("nu", [0.1, 0.6, 1])
def test_cuts_reach_the_optimum_of_the_whole_linear_program(kind, nu):
    _, problems = task(kind)
    signs, costs = problems.signs.T, problems.costs.T
    outputs = signs + np.random.default_rng(1).normal(size=(5, *signs.shape))
    beta, gap = maximise_soft_margin(HeldOutMargins(outputs, problems), nu, 1e-7)

    def optimum(weights, constraints):
        scores, rho = sum(weights[m] * outputs[m] for m in range(5)), cp.Variable()
        if kind == "multi-class":
            masses, slack = costs[:, 0], cp.Variable(60, nonneg=True)
            own = cp.sum(cp.multiply(scores, signs > 0), axis=1)
            for c, rival in enumerate(signs.T < 0):
                constraints.append((own - scores[:, c] + slack)[rival] >= rho)
        else:
            masses, slack = costs.copy(), cp.Variable(signs.shape, nonneg=True)
            for c, sign in np.ndindex(3, 2) if kind == "multi-label" else ():
                side = (signs[:, c] > 0) == sign
                masses[side, c] /= masses[side, c].sum()
            constraints.append(cp.multiply(signs, scores) + slack >= rho)
        penalty = cp.sum(cp.multiply(masses / masses.sum(), slack)) / nu
        return cp.Problem(cp.Maximize(rho - penalty), constraints).solve(cp.CLARABEL)

    free = cp.Variable(5, nonneg=True)
    assert gap <= 1e-7 and beta.min() >= 0 and beta.sum() == pytest.approx(1)
    assert optimum(beta, []) == pytest.approx(optimum(free, [cp.sum(free) == 1]), abs=1e-6)


def svm_scores(kernel, signs, costs):
    used = costs > 0
    svm = SVC(C=2, kernel="precomputed", tol=1e-8)
    svm.fit(kernel[np.ix_(used, used)], signs[used], costs[used])
    return svm.decision_function(kernel[:, used])


@pytest.mark.parametrize("kind", TASKS)
def test_lp_beta_mixes_the_outputs_of_separate_svms(kind):
    stack, problems = task(kind, n=120)
    solution = LpBeta(C=2, tol=1e-7, nu=0.4).fit(stack, problems)
    beta = solution.weights[0]
    assert np.count_nonzero(beta) > 1 and beta[3] < beta.max() and solution.converged.all()
    assert solution.chosen == {"nu": 0.4}
    for signs, scores in zip(problems.signs, solution.decision(stack).T, strict=True):
        separate = [svm_scores(kernel, signs, problems.costs[0]) for kernel in stack]
        assert_allclose(scores, beta @ separate, atol=5e-3)


def test_held_out_outputs_come_from_svms_that_never_saw_the_sample(monkeypatch):
    monkeypatch.setattr("kernelweave.solvers.lp_beta._HELD_OUT_TOL", 0)
    stack, problems = task("binary")
    folds = [np.arange(0, 60, 2), np.arange(1, 60, 2)]
    outputs = LpBeta(C=2, tol=1e-7).held_out_outputs(stack, problems, folds)
    for fold, found in zip(folds, np.split(outputs[:, :, 0], 2, axis=1), strict=True):
        costs = problems.costs[0] * ~np.isin(np.arange(60), fold)
        expected = [svm_scores(kernel, problems.signs[0], costs)[fold] for kernel in stack]
        assert_allclose(found, expected, atol=5e-3)


def test_lp_beta_checks_its_backend_before_any_work():
    with pytest.raises(InputError, match="lp_backend"):
        LpBeta(lp_backend="simplex").fit(*task("binary"))
