"""Compute one run of rows of a kernel family."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kernelweave.features.points import Points
from kernelweave.kernels.family import Family
from kernelweave.steps.store import load, share


def run(
    output: Path,
    threads: int,
    points: Sequence[Path],
    layout: Path,
    family: Family,
    block: int,
    blocks: int,
) -> None:
    images = load(layout)
    everything = Points.join([load(chunk) for chunk in points])
    rows = images.rows[share(len(images.rows), block, blocks)]
    columns = None if np.array_equal(rows, images.columns) else everything.take(images.columns)
    own = everything if len(rows) == len(everything) else everything.take(rows)
    np.save(output, family.compute(own, columns, n_jobs=threads))
