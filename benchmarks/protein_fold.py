"""Test accuracy of each method on the protein fold benchmark, tuned on the training rows only.

    python -m benchmarks.protein_fold DATA_FOLDER [-o FILE]

The folder holds <view>_Train.csv and <view>_Test.csv for each view, and the classes as the view
`t`. docs/protein-fold.md describes the protocol.
"""

import argparse
import csv
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from kernelweave import (
    AlignmentMKLClassifier,
    LeaveOneOutMKLClassifier,
    LPBetaClassifier,
    MKLClassifier,
    PerSampleMKLClassifier,
)

ALIGNMENTS = ("SWblosum62", "SWpam50")  # their columns are the training sequences
VIEWS = (
    *("Composition", "Secondary", "Hydrophobicity", "Volume", "Polarity", "Polarizability"),
    *("L1", "L4", "L14", "L30"),
    *ALIGNMENTS,
)
RECIPES = tuple(product(("cosine", "rbf"), ("raw", "log")))
COSTS = (0.3, 1, 10)
PATH = (1.125, 4 / 3, 2, 4)
COLUMNS = ("method", "chosen", "cross_validation", "test", "low", "high")


def read(folder, view, part):
    return np.loadtxt(folder / f"{view}_{part}.csv", delimiter=",")


def kernel_stack(views, train, recipe):
    """(n, len(train), n_views): every row against the rows `train`, which set all statistics."""
    kind, scores = recipe
    kernels = []
    for name, X in views.items():
        if name in ALIGNMENTS:
            # A held-out sequence must not bring its own column, as no test sequence can.
            X = np.log(X[:, train]) if scores == "log" else X[:, train]
        X = StandardScaler().fit(X[train]).transform(X)
        if kind == "cosine":
            kernels.append(cosine_similarity(X, X[train]))
        else:
            distances = euclidean_distances(X, X[train], squared=True)
            kernels.append(np.exp(-distances / distances[train].mean()))
    return np.dstack(kernels)


def candidates():
    """(method, its setting in words, the kernels that it uses, the model)."""
    every = slice(None)
    for C in COSTS:
        for m, view in enumerate(VIEWS):
            yield "single", f"C = {C}, {view}", [m], MKLClassifier("precomputed", p=np.inf, C=C)
        # Weights of 1/M are the unweighted sum at C/M.
        yield "average", f"C = {C}", every, MKLClassifier("precomputed", p=np.inf, C=C / len(VIEWS))
        yield "l1", f"C = {C}", every, MKLClassifier("precomputed", p=1, C=C)
        for p in PATH:
            yield "lp", f"C = {C}, p = {p:.4g}", every, MKLClassifier("precomputed", p=p, C=C)
        yield "alignment", f"C = {C}", every, AlignmentMKLClassifier("precomputed", C=C)
        yield "lp_beta", f"C = {C}", every, LPBetaClassifier("precomputed", C=C)
        yield "per_sample", f"C = {C}", every, PerSampleMKLClassifier("precomputed", C=C)
        yield "loo", f"C = {C}", every, LeaveOneOutMKLClassifier("precomputed", C=C)


def tune(views, y):
    """For each method: its best cross-validated accuracy, and the recipe and candidate of it."""
    models = list(candidates())
    right = np.zeros((len(RECIPES), len(models)), int)
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(y, y)
    for (train, held_out), r in tqdm(list(product(folds, range(len(RECIPES)))), disable=None):
        K = kernel_stack(views, train, RECIPES[r])
        for c, (_, _, used, model) in enumerate(models):
            predicted = model.fit(K[train][:, :, used], y[train]).predict(K[held_out][:, :, used])
            right[r, c] += np.sum(predicted == y[held_out])
    best = {}
    for (r, c), count in np.ndenumerate(right):
        method, accuracy = models[c][0], count / len(y)
        if method not in best or accuracy > best[method][0]:
            best[method] = (accuracy, RECIPES[r], models[c])
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("-o", "--output", type=argparse.FileType("w"), help="the table as CSV")
    given = parser.parse_args()
    folder = given.folder
    views, y = {view: read(folder, view, "Train") for view in VIEWS}, read(folder, "t", "Train")
    best = tune(views, y)

    views = {view: np.vstack([X, read(folder, view, "Test")]) for view, X in views.items()}
    y_test, n = read(folder, "t", "Test"), len(y)
    rows = [COLUMNS]
    print("| Method | Chosen | Cross-validation | Test | 95% interval |\n|---|---|---|---|---|")
    for accuracy, recipe, (method, setting, used, model) in best.values():
        K = kernel_stack(views, np.arange(n), recipe)[:, :, used]
        right = int(np.sum(model.fit(K[:n], y).predict(K[n:]) == y_test))
        low, high = binomtest(right, len(y_test)).proportion_ci(method="wilson")
        chosen, test = f"{', '.join(recipe)}, {setting}", right / len(y_test)
        print(f"| `{method}` | {chosen} | {accuracy:.1%} | {test:.2%} | {low:.1%} to {high:.1%} |")
        rows.append((method, chosen, *(f"{value:.4f}" for value in (accuracy, test, low, high))))
    if given.output:
        with given.output as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
