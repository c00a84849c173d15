"""Describe one chunk of images with one feature."""

from pathlib import Path

from kernelweave.features.extract import extract
from kernelweave.features.points import Feature
from kernelweave.steps.store import load, save, share


def run(
    output: Path,
    threads: int,
    images: Path,
    folder: Path,
    feature: Feature,
    block: int,
    blocks: int,
    model: Path | None = None,
) -> None:
    # To import Embedding here would rerun every feature whenever PyTorch is upgraded.
    if model and hasattr(feature, "at"):
        feature = feature.at(model)
    paths = [folder / path for path in load(images)["paths"]]
    if own := paths[share(len(paths), block, blocks)]:
        save(output, extract(feature, own, threads))
    else:  # more chunks than images
        save(output, extract(feature, paths[:1]).take(slice(0)))
