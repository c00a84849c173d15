"""Replace one chunk's descriptors by their visual words, or by Fisher vectors."""

from pathlib import Path

from kernelweave.features.codebook import Encoder
from kernelweave.steps.store import load, save


def run(output: Path, threads: int, descriptors: Path, learned: Path, by: Encoder) -> None:
    save(output, by.encode(load(descriptors), load(learned), threads))
