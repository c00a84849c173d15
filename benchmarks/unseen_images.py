"""Caltech101's scores on only those test images that no setting was ever chosen on.

    python -m benchmarks.unseen_images DATA_DIR [--results-dir DIR] [-o FILE]

Settings were chosen on training images of the first split, and the other splits test some of
those. This scores the workflow's predictions with and without them. A small class can be left with
no test image, so both figures of a split are over the classes that keep one.
"""

import argparse
import csv
import sys

import numpy as np

from benchmarks.speed.inputs import Inputs
from kernelweave.evaluation.metrics import class_recall

N_TRAIN = 30
ROWS = {
    "caltech101": [(method, "all") for method in ("average", "l1", "loo", "per_sample")],
    "caltech101_plus": [("loo", "plus")],
    "caltech101_deep": [("loo", "deep"), ("loo", "deep+plus")],
}


def recalls(outcome, labels, tuned_on):
    """The classes that keep a test image, and their mean recall on all and on the unseen ones."""
    truth, unseen = labels[np.ix_(outcome.test, outcome.concepts)], ~np.isin(outcome.test, tuned_on)
    narrow = class_recall(outcome.scores[unseen], truth[unseen])
    kept = ~np.isnan(narrow)
    return kept.sum(), class_recall(outcome.scores, truth)[kept].mean(), narrow[kept].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data_dir")
    parser.add_argument("--results-dir", default="results", help="where the workflow works")
    parser.add_argument("-o", "--output", type=argparse.FileType("w"), default=sys.stdout)
    given = parser.parse_args()
    inputs = Inputs(given.data_dir, given.results_dir)
    labels, tuned_on = inputs.dataset("caltech101").labels, inputs.layout("caltech101").columns
    table = csv.writer(given.output, lineterminator="\n")
    table.writerow(["method", "kernels", "fewest_classes", "all_images", "unseen_images"])
    for experiment, rows in ROWS.items():
        for row in rows:
            splits = [each for each in inputs.outcomes(experiment, *row) if each.n_train == N_TRAIN]
            classes, *scores = zip(*(recalls(s, labels, tuned_on) for s in splits), strict=True)
            table.writerow([*row, min(classes), *(f"{np.mean(each):.4f}" for each in scores)])


main()
