"""Train one method with fixed settings on one kernel set, for many concepts and trials."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kernelweave.evaluation.raw_kernels import RawKernel
from kernelweave.evaluation.training import run_trials
from kernelweave.kernels.normalise import Normalization
from kernelweave.solvers.problem import Method
from kernelweave.steps.store import load, save, share


def run(
    output: Path,
    threads: int,
    dataset: Path,
    layout: Path,
    schedules: Path,
    part: str,
    sizes: Sequence[int] | None,
    block: int,
    blocks: int,
    kernels: Sequence[dict[str, Any]],
    normalize: Normalization,
    method: Method,
) -> None:
    images, schedule = load(layout), load(schedules)[part]
    trials = [trial for trial in schedule.trials if sizes is None or trial.n_train in sizes]
    raw = {
        kernel["name"]: RawKernel(
            [np.load(file, mmap_mode="r")[kernel["index"]] for file in kernel["files"]],
            kernel["is_distance"],
            images,
        )
        for kernel in kernels
    }
    outcomes = run_trials(
        method,
        raw,
        load(dataset).labels,
        trials[share(len(trials), block, blocks)],
        exclusive=schedule.exclusive,
        normalize=normalize,
        n_jobs=threads,
    )
    save(output, list(outcomes))
