"""Put a user's own features or kernel in the order of the dataset's images."""

from pathlib import Path

from kernelweave.features.own_files import FeatureFile
from kernelweave.steps.store import load, save


def run(output: Path, threads: int, images: Path, folder: Path, feature: FeatureFile) -> None:
    save(output, feature.read([folder / path for path in load(images)["paths"]]))
