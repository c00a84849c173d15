"""Metrics of all concepts at once.

Each takes scores and labels of shape (n_samples, n_concepts), passes over unjudged labels, and
gives NaN for a concept that cannot be scored.
"""

import numpy as np


def class_recall(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    predicted = scores.argmax(axis=1)
    hits = (labels == 1) & (predicted[:, None] == np.arange(labels.shape[1]))
    return _ratio(hits.sum(axis=0), (labels == 1).sum(axis=0))


def average_precision(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Not interpolated; tied scores share one threshold."""
    ranked, _, through = _ranked(scores, labels)
    positives, negatives = (_count(ranked == label, through) for label in (1, 0))
    precision = positives / np.maximum(positives + negatives, 1)
    return _ratio((precision * (ranked == 1)).sum(axis=0), positives[-1])


def area_under_roc(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    ranked, before, through = _ranked(scores, labels)
    positive, negative = ranked == 1, ranked == 0
    positives_above = (_count(positive, before) + _count(positive, through)) / 2
    pairs = positive.sum(axis=0) * negative.sum(axis=0)
    return _ratio((positives_above * negative).sum(axis=0), pairs)


def precision(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """At threshold 0. Retrieving nothing scores 0."""
    hits, false_alarms, _ = _confusion(scores, labels)
    return hits / np.maximum(hits + false_alarms, 1)


def recall(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    hits, _, misses = _confusion(scores, labels)
    return _ratio(hits, hits + misses)


def f1(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    hits, false_alarms, misses = _confusion(scores, labels)
    return _ratio(2 * hits, 2 * hits + false_alarms + misses)


METRICS = {
    "mean_recall": class_recall,
    "ap": average_precision,
    "auc": area_under_roc,
    "precision": precision,
    "recall": recall,
    "f1": f1,
}


def measure(names: tuple[str, ...], scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return (n_concepts, n_metrics)."""
    return np.column_stack([METRICS[name](scores, labels) for name in names])


def _ranked(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels from the best score down, and how many samples stand before and through each tie."""
    order = np.argsort(-scores, axis=0)
    changes = np.diff(np.take_along_axis(scores, order, axis=0), axis=0) != 0
    edge = np.ones((1, scores.shape[1]), bool)
    position = np.arange(len(scores))[:, None]
    starts = np.where(np.vstack([edge, changes]), position, 0)
    ends = np.where(np.vstack([changes, edge]), position + 1, len(scores))
    before = np.maximum.accumulate(starts, axis=0)
    through = np.minimum.accumulate(ends[::-1], axis=0)[::-1]
    return np.take_along_axis(labels, order, axis=0), before, through


def _count(marked: np.ndarray, among_first: np.ndarray) -> np.ndarray:
    running = np.pad(marked.cumsum(axis=0), ((1, 0), (0, 0)))
    return np.take_along_axis(running, among_first, axis=0)


def _confusion(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    hits = ((scores > 0) & (labels == 1)).sum(axis=0)
    false_alarms = ((scores > 0) & (labels == 0)).sum(axis=0)
    return hits, false_alarms, (labels == 1).sum(axis=0) - hits


def _ratio(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return counts / np.where(totals > 0, totals, np.nan)
