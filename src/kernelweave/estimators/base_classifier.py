"""What the classifiers share: labels to binary problems, and scores back to labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from kernelweave.errors import require
from kernelweave.estimators.base import BaseMKL
from kernelweave.estimators.targets import Labels, read_sample_weight, read_targets
from kernelweave.solvers.problem import Problems, Solution


class BaseMKLClassifier(ClassifierMixin, BaseMKL):
    class_weight: Any

    def decision_function(self, X: Any) -> np.ndarray:
        """Scores: (n_samples,) for a binary task, else (n_samples, n_classes or n_labels)."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class of the highest score, or for multi-label targets a dense indicator matrix."""
        scores = self._scores(X)
        return self._labels.decode(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, for labels of any type. A multi-label sample must have all its labels right."""
        predicted = self.predict(X)
        y = read_targets(y, len(predicted))
        require(y.size == predicted.size, f"y has the shape {y.shape}, not {predicted.shape}.")
        right = (y.reshape(predicted.shape) == predicted).reshape(len(y), -1).all(axis=1)
        return float(np.average(right, weights=read_sample_weight(sample_weight, len(y))))

    def _encode(self, y: np.ndarray, sample_weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._labels = Labels(y, sample_weight)
        self.classes_ = self._labels.classes
        return self._labels.signs, self._labels.class_costs(self.class_weight, sample_weight)

    def _solve(
        self, method: Any, stack: np.ndarray, targets: np.ndarray, costs: np.ndarray, **options: Any
    ) -> Solution:
        """A label that no training sample has, or that all have, gets a constant score."""
        positive, negative = (((targets == sign) & (costs > 0)).any(axis=1) for sign in (1, -1))
        mixed, exclusive = positive & negative, self._labels.exclusive
        problems = Problems(targets[mixed], costs[mixed], exclusive)
        solution = method.fit(stack, problems, **options) if mixed.any() else _no_solution(stack)
        if mixed.all():
            return solution

        def padded(values: np.ndarray, filler: Any) -> np.ndarray:
            result = np.full((len(mixed), *values.shape[1:]), filler, values.dtype)
            result[mixed] = values
            return result

        # A class that a fold lacks must lose to every other, however low their scores.
        constant = np.where(positive, 1, -np.inf if exclusive else -1)
        per_sample = solution.sample_weights
        return replace(
            solution,
            dual_coef=padded(solution.dual_coef, 0),
            weights=padded(solution.weights, 0),
            intercept=padded(solution.intercept, constant),
            gap=padded(solution.gap, 0),
            converged=padded(solution.converged, True),
            n_iter=padded(solution.n_iter, 0),
            sample_weights=None if per_sample is None else padded(per_sample, 0),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _no_solution(stack: np.ndarray) -> Solution:
    """Of no problems: a fold that holds out a class of one may be left with a single class."""
    none = np.empty(0)
    return Solution(
        np.empty((0, stack.shape[1])), np.empty((0, len(stack))), none, none, none > 0, none
    )
