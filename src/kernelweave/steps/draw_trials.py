"""Draw one split's trials, and the validation trials inside them."""

from pathlib import Path

from kernelweave.evaluation.protocol import Protocol
from kernelweave.steps.store import load, save


def run(output: Path, threads: int, dataset: Path, protocol: Protocol, split: int) -> None:
    data = load(dataset)
    test = protocol.schedule(data, split)
    save(output, {"test": test, "validation": test.for_validation(data.labels, protocol.seed)})
