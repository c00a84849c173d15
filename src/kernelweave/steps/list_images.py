"""Check a dataset's images, and list each one's place in the folder and digest."""

import os
from pathlib import Path

from kernelweave.datasets.dataset import Reader
from kernelweave.features.images import check_images
from kernelweave.steps.store import save


def run(output: Path, threads: int, reader: Reader, folder: Path) -> None:
    paths = reader.read(folder).paths
    digests = check_images(paths, threads)
    save(output, {"paths": [os.path.relpath(path, folder) for path in paths], "digests": digests})
