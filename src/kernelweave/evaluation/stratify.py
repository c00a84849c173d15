"""Iterative stratification, for multi-class and multi-label data alike."""

import numpy as np


def stratify(positive: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each sample a part, so that every concept's positives are divided by `shares`.

    `positive` is (n_samples, n_concepts) bool. The concept with the fewest positives left goes
    first, while there is still freedom to spread it.
    """
    order = rng.permutation(len(positive))
    # A last concept that every sample has evens out the sizes, and places unlabelled samples.
    positive = np.column_stack([positive[order], np.ones(len(order), bool)])
    totals = positive.sum(axis=0)
    left = totals.copy()
    held = np.zeros((len(totals), len(shares)))
    parts = np.full(len(order), -1)
    while left.any():
        rarest = np.where(left > 0, left, np.inf).argmin()
        for sample in np.flatnonzero(positive[:, rarest] & (parts < 0)):
            own = np.flatnonzero(positive[sample])
            # Empty parts first: a concept needs a positive in each to be scored there.
            empty = (held[own] == 0).sum(axis=0)
            lack = (shares - held[own] / totals[own, None]).sum(axis=0)
            rarest_lack = shares * totals[rarest] - held[rarest]
            part = np.lexsort((lack, empty, rarest_lack, held[rarest] == 0))[-1]
            parts[sample] = part
            held[own, part] += 1
            left[own] -= 1
    return parts[np.argsort(order)]
