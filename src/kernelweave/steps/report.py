"""Test the differences, and write an experiment's tables, figures, page and provenance."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelweave.reporting.report import write_report
from kernelweave.reporting.spec import About, ReportSpec
from kernelweave.steps.provenance import provenance
from kernelweave.steps.store import load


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
    record = provenance(config, data, load(images)["digests"], usage)
    shown = {key: record[key] for key in ("code", "data", "libraries")} | {"seed": config["seed"]}
    output.mkdir()
    write_report(output, tables, replace(about, notes=data.notes, provenance=shown), spec, alpha)
    (output / "provenance.json").write_text(json.dumps(record, indent=1) + "\n")
