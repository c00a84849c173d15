"""The last step of every reader that takes its labels from a file."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from kernelweave.datasets.dataset import Dataset


def assemble(
    folder: Path,
    concepts: Sequence[str],
    present: Mapping[str, Collection[str]],
    notes: tuple[str, ...],
) -> Dataset:
    """A multi-label dataset from the concepts present in each image (a path below `folder`)."""
    ids = tuple(sorted(present))
    column = {concept: j for j, concept in enumerate(concepts)}
    labels = np.zeros((len(ids), len(concepts)), np.int8)
    for i, name in enumerate(ids):
        for concept in present[name]:
            labels[i, column[concept]] = 1
    paths = tuple(folder / name for name in ids)
    return Dataset(ids, paths, tuple(concepts), labels, exclusive=False, notes=notes)


def unlabelled(images: Sequence[str], labelled: Collection[str]) -> list[str]:
    return [name for name in images if name not in labelled]
