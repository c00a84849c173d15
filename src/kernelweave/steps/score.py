"""Measure every trained candidate, and select among them."""

from collections.abc import Sequence
from pathlib import Path

from kernelweave.evaluation.rows import Candidate, Row
from kernelweave.evaluation.tabulate import Outcomes, tabulate
from kernelweave.steps.store import load, save

Files = Sequence[tuple[Candidate, Sequence[Path]]]


def run(
    output: Path,
    threads: int,
    dataset: Path,
    schedules: Sequence[Path],
    rows: Sequence[Row],
    test: Files,
    validation: Files,
    paper_selection: bool,
) -> None:
    tested = [load(file)["test"] for file in schedules]
    outcomes = _outcomes(test), _outcomes(validation)
    save(output, tabulate(load(dataset), tested, rows, *outcomes, paper_selection))


def _outcomes(files: Files) -> Outcomes:
    loaded = {file: load(file) for file in {file for _, own in files for file in own}}
    return {
        candidate: [
            o for file in own for o in loaded[file] if o.kernel_names == candidate.kernel_names
        ]
        for candidate, own in files
    }
