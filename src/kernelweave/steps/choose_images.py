"""Choose the images behind one split's codebooks and kernels."""

from pathlib import Path

from kernelweave.evaluation.protocol import Protocol
from kernelweave.steps.store import load, save


def run(output: Path, threads: int, dataset: Path, protocol: Protocol, split: int) -> None:
    save(output, protocol.layout(load(dataset), split))
