"""Label images with a saved model."""

import csv
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelweave.cli.model import Model
from kernelweave.cli.model_file import load_model
from kernelweave.cli.networks import with_networks
from kernelweave.datasets.listing import find_images
from kernelweave.errors import require
from kernelweave.features.images import check_images
from kernelweave.files import require_replaceable, whole
from kernelweave.reporting.spreadsheet import write_csv

_START = "image,label,"
_SCORE = re.compile(r"-?\d+[.e][\de-]+")


def predict_images(
    file: Path, places: Sequence[Path], output: Path | None, networks: Sequence[Path], n_jobs: int
) -> None:
    if output:
        require_replaceable(output, "a table of predictions", _holds_predictions)
    model = with_networks(load_model(file), networks)
    images = [image for place in places for image in find_images(place)]
    require(images, f"There is no image in {', '.join(map(str, places))}.")
    check_images(images, n_jobs, progress=len(images) > 100)
    lines = _lines(model, images, n_jobs)
    if output is None:
        write_csv(lines, sys.stdout)
    else:
        with whole(output) as draft:
            write_csv(lines, draft)


def _holds_predictions(file: Path) -> bool:
    """Unlike a label table, it has a column of decimal numbers for each label."""
    with file.open(encoding="utf-8", errors="replace", newline="") as table:
        if table.read(len(_START)) != _START:
            return False
        classes, *rows = csv.reader(table)
    names = {"", *";".join(classes).split(";")}
    return all(
        row[2:] and set(row[1].split(";")) <= names and all(map(_SCORE.fullmatch, row[2:]))
        for row in rows
    )


def _lines(model: Model, images: Sequence[Path], n_jobs: int) -> Iterator[list[object]]:
    yield ["image", "label", *model.classes]
    for image, scores in zip(images, model.scores(images, n_jobs), strict=True):
        yield [image, model.label(scores), *scores.round(6).tolist()]
