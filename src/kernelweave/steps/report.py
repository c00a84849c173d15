"""Test the differences, and write an experiment's tables, figures, page and provenance."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelweave.reporting.report import write_report
from kernelweave.reporting.spec import About, ReportSpec
from kernelweave.steps.provenance import fingerprint, write_provenance
from kernelweave.steps.store import load
from kernelweave.steps.usage import total_cost


def run(
    output: Path,
    threads: int,
    results: Path,
    dataset: Path,
    images: Path,
    folder: Path,
    about: About,
    spec: ReportSpec,
    alpha: float,
    config: Mapping[str, Any],
    usage: Mapping[str, Sequence[Path]],
) -> None:
    tables, data = load(results), load(dataset)
    tables.examples["path"] = [str(folder / path) for path in tables.examples["path"]]
    costs = {stage: total_cost(files) for stage, files in usage.items()}
    shown = write_provenance(output, config, fingerprint(data, load(images)["digests"]), costs)
    write_report(output, tables, replace(about, notes=data.notes, provenance=shown), spec, alpha)
