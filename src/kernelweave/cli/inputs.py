"""The labelled images and the settings that `compare` and `train` both start from."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from kernelweave.cli.bundle import ROOT
from kernelweave.datasets.class_folders import ClassFolders
from kernelweave.datasets.dataset import Dataset
from kernelweave.datasets.label_table import LabelTable
from kernelweave.datasets.listing import note
from kernelweave.errors import InputError, require
from kernelweave.features.images import check_images
from kernelweave.kernels.memory import check_kernel_memory
from kernelweave.steps.planning.experiment import Experiment, extended, resolve
from kernelweave.steps.planning.parse import parse
from kernelweave.steps.planning.schema import Config

_RECIPE = "own_images"


@dataclass(frozen=True)
class Inputs:
    data: Path
    images: Path | None = None
    image_column: str | None = None
    label_columns: tuple[str, ...] = ()
    separator: str | None = None
    settings: Path | None = None
    seed: int = 0

    def recipe(self) -> dict[str, Any]:
        """The default experiment with the user's settings laid over it."""
        own = _read_yaml(self.settings) if self.settings else {}
        experiments = {"mine": {"extends": _RECIPE} | own}
        return extended("mine", replace(self._config(), experiments=experiments))

    def experiment(self, recipe: dict[str, Any]) -> Experiment:
        config = replace(self._config(), experiments={"mine": recipe | {"dataset": self.data.name}})
        try:
            return resolve("mine", config)
        except InputError as error:
            where = f"{self.settings}: " if self.settings else ""
            raise InputError(where + str(error).replace("experiments.mine.", "")) from None

    def dataset(self, n_kernels: int, n_jobs: int) -> Dataset:
        """Every image is checked, and identical ones count once."""
        dataset = self._read()
        # The raw kernels stay in memory beside the normalised ones.
        check_kernel_memory(n_kernels, len(dataset.ids), len(dataset.ids), copies=2)
        dataset = _without_copies(dataset, check_images(dataset.paths, n_jobs, progress=True))
        for line in dataset.notes:
            print(line, file=sys.stderr)
        return dataset

    def as_arguments(self) -> list[str]:
        options = [
            ("--images", self.images),
            ("--image-column", self.image_column),
            *(("--label-column", column) for column in self.label_columns),
            ("--separator", self.separator),
            ("--settings", self.settings),
            ("--seed", self.seed or None),
        ]
        data = f"./{self.data}" if str(self.data).startswith("-") else str(self.data)
        return [data, *(f"{name}={value}" for name, value in options if value is not None)]

    def _config(self) -> Config:
        raw: dict[str, Any] = {}
        for file in sorted((ROOT / "config").glob("*.yaml")):
            raw |= _read_yaml(file)
        return parse(Config, raw | {"seed": self.seed}, "")

    def _read(self) -> Dataset:
        require(self.data.exists(), f"{self.data} does not exist.")
        if self.data.is_dir():
            require(
                self.images is None, f"--images goes with a table, and {self.data} is a folder."
            )
            return ClassFolders().read(self.data)
        images = str(self.images.absolute()) if self.images else "."
        columns = self.image_column, self.label_columns, self.separator
        return LabelTable(self.data.name, images, *columns).read(self.data.parent)


def _read_yaml(file: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(file.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML: {error}") from None
    require(isinstance(content, dict), f"{file} must hold keys and values.")
    return content


def _without_copies(dataset: Dataset, digests: Sequence[str]) -> Dataset:
    """So no image is ever tested against itself. Copies whose labels disagree all go."""
    groups = defaultdict(list)
    for image, digest in enumerate(digests):
        groups[digest].append(image)
    kept, copies, disputed = [], [], []
    for first, *others in groups.values():
        if (dataset.labels[others] == dataset.labels[first]).all():
            kept.append(first)
            copies += [f"{dataset.ids[other]} = {dataset.ids[first]}" for other in others]
        else:
            disputed.append(" = ".join(dataset.ids[image] for image in (first, *others)))
    require(kept, f"Every image is there twice with different labels, such as {disputed[:1]}.")
    return replace(
        dataset,
        ids=tuple(dataset.ids[image] for image in kept),
        paths=tuple(dataset.paths[image] for image in kept),
        labels=dataset.labels[kept],
        notes=dataset.notes
        + note("Copies of another image, left out", copies)
        + note("Identical images with different labels, left out", disputed),
    )
