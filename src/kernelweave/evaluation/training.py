"""Train one method on trials and score their test images."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, product

import numpy as np

from kernelweave.datasets.dataset import UNJUDGED
from kernelweave.evaluation.protocol import Trial
from kernelweave.evaluation.raw_kernels import NormalisedKernels, RawKernel
from kernelweave.evaluation.rows import kernel_groups
from kernelweave.kernels.normalise import Normalization
from kernelweave.solvers.problem import Method, Problems, Solution
from kernelweave.threads import blocks, thread_map


@dataclass(frozen=True)
class Outcome:
    """What a method made of one trial."""

    kernel_names: tuple[str, ...]
    n_train: int
    repeat: int
    concepts: np.ndarray  # the trial's concepts that had both labels to train on
    test: np.ndarray
    scores: np.ndarray  # (n_test, n_concepts)
    weights: np.ndarray  # (n_concepts, n_kernels)
    gap: np.ndarray  # (n_concepts,)
    converged: np.ndarray  # (n_concepts,)
    chosen: dict[str, float]


def run_trials(
    method: Method,
    kernels: Mapping[str, RawKernel],
    labels: np.ndarray,
    trials: Sequence[Trial],
    *,
    exclusive: bool,
    normalize: Normalization,
    n_jobs: int = 1,
) -> Iterator[Outcome]:
    """Trials with one basis share a stack, in which held-out images have a cost of 0."""
    by_basis = [list(group) for _, group in groupby(trials, lambda trial: trial.basis.tobytes())]
    for names, sharing in product(kernel_groups(method, list(kernels)), by_basis):
        used = {name: kernels[name] for name in names}
        normalised = NormalisedKernels(used, sharing[0].basis, normalize, n_jobs)
        tasks = [(trial, *_problems(labels, trial, exclusive)) for trial in sharing]
        tasks = [task for task in tasks if task[1].size and task[0].test.size]
        solutions = _fit_each(method, normalised.stack, [task[2] for task in tasks], n_jobs)
        for (trial, concepts, _), solution in zip(tasks, solutions, strict=True):
            yield _outcome(normalised, names, trial, concepts, solution, n_jobs)
        del normalised  # before the next stack is made


def problems_of(labels: np.ndarray, exclusive: bool) -> Problems:
    """`labels` is (n_concepts, n); unjudged images are held out."""
    labels = np.ascontiguousarray(labels)
    signs = np.where(labels == 1, 1, -1).astype(np.int8)
    return Problems(signs, (labels != UNJUDGED).astype(np.float64), exclusive)


def _problems(labels: np.ndarray, trial: Trial, exclusive: bool) -> tuple[np.ndarray, Problems]:
    known = np.full((len(trial.concepts), len(trial.basis)), UNJUDGED, np.int8)
    in_training = np.searchsorted(trial.basis, trial.train)
    known[:, in_training] = labels[np.ix_(trial.train, trial.concepts)].T
    trainable = (known == 1).any(axis=1) & (known == 0).any(axis=1)
    return trial.concepts[trainable], problems_of(known[trainable], exclusive)


def _fit_each(
    method: Method, stack: np.ndarray, tasks: Sequence[Problems], n_jobs: int
) -> Iterator[Solution]:
    """A method whose problems do not affect each other gets all in one call, which is quicker."""
    if len(tasks) < 2 or not getattr(method, "separable", False):
        yield from (method.fit(stack, problems, n_jobs=n_jobs) for problems in tasks)
        return
    signs = np.concatenate([problems.signs for problems in tasks])
    costs = np.concatenate([problems.costs for problems in tasks])
    joint = method.fit(stack, Problems(signs, costs), n_jobs=n_jobs)
    arrays = {name: value for name, value in vars(joint).items() if isinstance(value, np.ndarray)}
    for first, last in pairwise(np.cumsum([0] + [len(problems.signs) for problems in tasks])):
        own: dict = {name: value[first:last] for name, value in arrays.items()}
        yield replace(joint, **own)


def _outcome(
    kernels: NormalisedKernels,
    names: tuple[str, ...],
    trial: Trial,
    concepts: np.ndarray,
    solution: Solution,
    n_jobs: int,
) -> Outcome:
    scores = thread_map(
        lambda run: solution.decision(kernels.against_basis(trial.test[run])),
        blocks(len(trial.test), 512),
        n_jobs,
    )
    return Outcome(
        names,
        trial.n_train,
        trial.repeat,
        concepts,
        trial.test,
        np.concatenate(scores, dtype=np.float32),
        solution.weights,
        solution.gap,
        solution.converged,
        solution.chosen,
    )
