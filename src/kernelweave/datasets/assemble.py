"""The last step of every reader that takes its labels from a file."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from kernelweave.datasets.dataset import Dataset
from kernelweave.datasets.image_index import ImageIndex
from kernelweave.datasets.listing import note
from kernelweave.errors import require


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


def locate(
    folder: Path, rows: Iterable[tuple[str, str, set[str]]]
) -> tuple[dict[str, set[str]], tuple[str, ...]]:
    """Rows of (file and line, image name, concepts) -> the concepts of each image, and notes."""
    index = ImageIndex(folder)
    present: dict[str, set[str]] = {}
    missing = []
    for where, written, concepts in rows:
        if image := index.find(written, where):
            require(
                present.setdefault(image, concepts) == concepts,
                f"{where}: an earlier row gives {written} other labels. Keep one of the rows.",
            )
        else:
            missing.append(written)
    require(present, f"None of the labelled images is in {folder}. Looked for {missing[:3]}.")
    return present, mismatches(index, present, missing)


def mismatches(index: ImageIndex, found: Collection[str], missing: list[str]) -> tuple[str, ...]:
    rest = [name for name in index.names if name not in found]
    return note("Rows with no image, left out", missing) + note(
        "Images with no row, left out", rest
    )
