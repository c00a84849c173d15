"""Read a dataset's labels. Paths are kept relative, so that the work folder can move."""

import os
from dataclasses import replace
from pathlib import Path

from kernelweave.datasets.dataset import Reader
from kernelweave.steps.store import save


def run(output: Path, threads: int, reader: Reader, folder: Path) -> None:
    dataset = reader.read(folder)
    save(
        output,
        replace(dataset, paths=tuple(Path(os.path.relpath(p, folder)) for p in dataset.paths)),
    )
