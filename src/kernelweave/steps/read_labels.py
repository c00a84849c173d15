"""Read a dataset's labels. Paths are kept relative, so that the work folder can move."""

import os
from dataclasses import replace
from pathlib import Path

from kernelweave.datasets.copies import unjudge_copies
from kernelweave.datasets.dataset import Reader
from kernelweave.steps.store import load, save


def run(output: Path, threads: int, reader: Reader, folder: Path, images: Path) -> None:
    dataset = unjudge_copies(reader.read(folder), load(images)["digests"])
    paths = tuple(Path(os.path.relpath(path, folder)) for path in dataset.paths)
    save(output, replace(dataset, paths=paths))
