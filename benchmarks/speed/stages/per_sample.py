"""PS-MKL, `loo` and the two baselines beside our own lp-MKL, on Caltech101's 16 kernels.

The methods solve different problems, so their answers cannot be compared. Each must meet its own
stopping rule for every class, and the training images must be classified as their labels say.
"""

from functools import partial

import numpy as np

from benchmarks.speed.measure import Comparison, agree, profiled, timed
from benchmarks.speed.two_threads import on_two_threads
from kernelweave.evaluation.training import problems_of
from kernelweave.solvers.alignment import Alignment
from kernelweave.solvers.leave_one_out import LeaveOneOut
from kernelweave.solvers.lp import Lp
from kernelweave.solvers.lp_beta import LpBeta
from kernelweave.solvers.per_sample import PerSample

C = 10  # as in the experiment
SIZES = (10, 30)
# Each method, and the p of the lp-MKL fits that it stands beside.
METHODS = {
    "per_sample": (PerSample(C), (1.0625, 2)),
    "loo": (LeaveOneOut(C), (1.0625,)),
    "alignment": (Alignment(C), (1.0625,)),
    "lp_beta": (LpBeta(C), (1.0625,)),
}
THREADED = ("per_sample", "loo")  # timed on two threads too, at the largest size


def compare(inputs):
    labels = inputs.dataset("caltech101").labels
    for trial in inputs.trials("caltech101"):
        if trial.n_train not in SIZES:
            continue
        stack = inputs.stack("caltech101", "all", trial.train)
        known = labels[np.ix_(trial.train, trial.concepts)].T
        lp = {p: _time(Lp(p, C), stack, known)[0] for p in (1.0625, 2)}
        for name, (method, beside) in METHODS.items():
            seconds, solution, agreement, profile = _time(method, stack, known)
            case = f"{len(known)} classes, N = {trial.n_train}, {len(stack)} kernels"
            for p in beside:
                yardstick = f"our lp-MKL, p = {p}"
                yield Comparison(name, case, seconds, yardstick, lp[p], agreement, profile=profile)
            if name in THREADED and trial.n_train == max(SIZES):
                compute = partial(_coefficients, method, stack, problems_of(known, exclusive=True))
                yield on_two_threads(name, case, compute, (seconds, solution.dual_coef))


def _coefficients(method, stack, problems, n_jobs):
    return method.fit(stack, problems, n_jobs=n_jobs).dual_coef


def _time(method, stack, labels):
    few = np.flatnonzero((labels[:3] == 1).any(axis=0))
    small = np.ascontiguousarray(stack[:, few[:, None], few])
    method.fit(small, problems_of(labels[:3, few], exclusive=True))

    problems = problems_of(labels, exclusive=True)
    seconds, solution = timed(lambda: method.fit(stack, problems), enough=10)
    wrong = solution.decision(stack).argmax(axis=1) != labels.argmax(axis=0)
    checks = (
        agree(solution.gap.max(), method.tol, "largest gap or residual"),
        agree(wrong.mean(), 0.02, "training error"),
    )
    is_target = isinstance(method, PerSample)
    return (
        seconds,
        solution,
        "; ".join(checks),
        profiled(lambda: method.fit(stack, problems)) if is_target else "",
    )
