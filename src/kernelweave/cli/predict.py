"""Label images with a saved model."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelweave.cli.model import Model
from kernelweave.cli.model_file import is_model_file, load_model
from kernelweave.datasets.class_folders import find_images
from kernelweave.datasets.listing import is_image
from kernelweave.errors import require
from kernelweave.features.images import check_images
from kernelweave.files import whole
from kernelweave.reporting.spreadsheet import write_csv


def predict_images(file: Path, places: Sequence[Path], output: Path | None, n_jobs: int) -> None:
    if output and output.exists():
        require(
            not (output.is_dir() or is_image(output.name) or is_model_file(output)),
            f"{output} is a folder, an image or a model, and is left alone. -o takes a CSV file.",
        )
    model = load_model(file)
    images = [image for place in places for image in find_images(place)]
    require(images, f"There is no image in {', '.join(map(str, places))}.")
    check_images(images, n_jobs, progress=len(images) > 100)
    lines = _lines(model, images, n_jobs)
    if output is None:
        write_csv(lines, sys.stdout)
    else:
        with whole(output) as draft:
            write_csv(lines, draft)


def _lines(model: Model, images: Sequence[Path], n_jobs: int) -> Iterator[list[object]]:
    yield ["image", "label", *model.classes]
    for image, scores in zip(images, model.scores(images, n_jobs), strict=True):
        yield [image, model.label(scores), *scores.round(6).tolist()]
