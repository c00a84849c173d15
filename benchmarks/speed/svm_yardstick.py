"""scikit-learn's SVC as the yardstick of an MKL fit, and as the judge of its answer."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from benchmarks.speed.measure import Comparison, agree, timed
from kernelweave import MKLClassifier
from kernelweave.threads import blocks

SVC_ON_MEAN = "SVC on the mean kernel"
TOL = 1e-3


def corel_signs(inputs, images):
    """Of the most and the least frequent of the experiment's concepts."""
    concepts = inputs.trials("corel5k")[0].concepts
    labels = inputs.dataset("corel5k").labels[:, concepts]
    order = np.argsort(labels.sum(axis=0), kind="stable")
    signs = np.where(labels[images] == 1, 1, -1)
    return {"frequent": signs[:, order[-1]], "rare": signs[:, order[0]]}


def synthetic(n, n_kernels):
    """RBF kernels on five columns each, and noisy signs that depend on a few of the columns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, n_kernels + 4)).astype(np.float32)
    stack = np.empty((n_kernels, n, n), np.float32)
    for m, kernel in enumerate(stack):
        for rows in blocks(n, 128):
            kernel[rows] = rbf_kernel(X[rows, m : m + 5], X[:, m : m + 5], gamma=0.2)
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 5] + rng.normal(size=n) / 2
    return stack, np.where(signal > 0, 1, -1)


def fit(stack, y, normalize=None, **settings):
    model = MKLClassifier("precomputed", normalize=normalize, tol=TOL, **settings)
    return model.fit(stack.transpose(1, 2, 0), y)


def warm_up():
    """Small and large problems run different compiled code."""
    fit(*synthetic(2000, 2))


def mixed(stack, weights):
    """In float64, which SVC would otherwise convert to within its time."""
    return np.tensordot(np.asarray(weights, stack.dtype), stack, 1).astype(float)


def mean_kernel(stack):
    return mixed(stack, np.full(len(stack), 1 / len(stack)))


def svc_seconds(kernel, y, C=1.0):
    return timed(lambda: SVC(kernel="precomputed", C=C).fit(kernel, y), enough=0.5)[0]


def check_gap(stack, y, bounds, p, coef, weights, intercept):
    """The duality gap from its formula, with no code of the solver's."""
    agree(max((np.abs(coef) - bounds).max(), -(coef * y).min(), abs(coef.sum())), 1e-8, "bounds")
    agree(abs(np.linalg.norm(weights, p) - 1), 1e-9, "norm of the weights")
    support = np.flatnonzero(coef)
    runs = [support[run] for run in blocks(len(support), 32)]
    products = np.array([sum(coef[run] @ kernel[run] for run in runs) for kernel in stack])
    g = products @ coef / 2
    primal = weights @ g + (bounds * np.maximum(1 - y * (weights @ products + intercept), 0)).sum()
    dual = y @ coef - g.max() * np.linalg.norm(g / g.max(), p / (p - 1) if p > 1 else np.inf)
    return agree(1 - dual / primal, TOL * (1 + 1e-6), "recomputed gap")


def check_model(stack, y, model):
    fitted = model.dual_coef_[0], model.weights_[0], model.intercept_[0]
    return check_gap(stack, y, model.C, model.p, *fitted)


def check_scores(stack, y, model):
    kernel = mixed(stack, model.weights_[0])
    theirs = SVC(kernel="precomputed", C=model.C).fit(kernel, y).decision_function(kernel)
    difference = np.abs(model.decision_function(stack.transpose(1, 2, 0)) - theirs).mean()
    return agree(difference, 0.02, "mean difference from SVC's scores on the learned kernel")


def beside_svc(work, case, stack, y, svc, **settings):
    """One fit, beside an SVC that took `svc` seconds."""
    seconds, model = timed(lambda: fit(stack, y, **settings), enough=3)
    return Comparison(work, case, seconds, SVC_ON_MEAN, svc, check_model(stack, y, model))
