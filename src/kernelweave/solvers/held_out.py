"""Picking training samples to hold out."""

from dataclasses import replace

import numpy as np

from kernelweave.solvers.problem import Problems


def stratified_order(problems: Problems, rng: np.random.Generator) -> np.ndarray:
    """The samples in use, grouped by their rarest label and shuffled within each group.

    Evenly spaced entries of this order are a stratified sample.
    """
    shuffled = rng.permutation(np.flatnonzero(problems.costs.any(axis=0)))
    positive = ((problems.signs > 0) & (problems.costs > 0))[:, shuffled]
    rarest_first = positive[np.argsort(positive.sum(axis=1), kind="stable")]
    groups = np.where(positive.any(axis=0), rarest_first.argmax(axis=0), -1)
    return shuffled[np.argsort(groups, kind="stable")]


def stratified_folds(problems: Problems, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """At most `count` folds, less the samples without which a problem would have only one sign."""
    order, folds = stratified_order(problems, rng), []
    for first in range(count):
        fold = order[first::count]
        for side in (problems.signs > 0, problems.signs < 0):
            emptied = ~(side & (without(problems, fold).costs > 0)).any(axis=1)
            fold = fold[~(side & (problems.costs > 0))[emptied][:, fold].any(axis=0)]
        folds.append(fold)
    return [fold for fold in folds if len(fold)]


def without(problems: Problems, samples: np.ndarray) -> Problems:
    """The problems with these samples held out."""
    costs = problems.costs.copy()
    costs[:, samples] = 0
    return replace(problems, costs=costs)


def only(problems: Problems, samples: np.ndarray) -> Problems:
    """The problems cut down to these samples."""
    return Problems(problems.signs[:, samples], problems.costs[:, samples], problems.exclusive)


def sample_costs(problems: Problems) -> np.ndarray:
    """(n,): each sample's mean cost in the problems that use it, or 0."""
    return problems.costs.sum(axis=0) / np.maximum((problems.costs > 0).sum(axis=0), 1)
