"""Replace one chunk's descriptors by their visual words."""

from pathlib import Path

from kernelweave.features.codebook import assign_words
from kernelweave.steps.store import load, save


def run(output: Path, threads: int, descriptors: Path, centres: Path) -> None:
    save(output, assign_words(load(descriptors), load(centres), threads))
