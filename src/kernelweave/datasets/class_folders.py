"""One folder a class."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelweave.datasets.dataset import Dataset
from kernelweave.datasets.listing import entries, is_image, note, walk
from kernelweave.errors import require

_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


@dataclass(frozen=True)
class ClassFolders:
    """Each subfolder not named in `exclude` is a class, and holds its images at any depth."""

    exclude: tuple[str, ...] = ()

    def read(self, folder: Path) -> Dataset:
        classes: dict[str, list[str]] = {}
        loose, empty, others = [], [], []
        for entry in entries(folder):
            if not entry.is_dir():
                if is_image(entry.name):
                    loose.append(entry.name)
            elif entry.name not in self.exclude:
                files = sorted(walk(folder / entry.name, f"{entry.name}/"))
                others += [name for name in files if not is_image(name)]
                if images := [name for name in files if is_image(name)]:
                    classes[entry.name] = images
                else:
                    empty.append(entry.name)
        require(
            len(classes) >= 2,
            f"{folder} needs at least two subfolders with images, one a class, but has "
            f"{'only ' + repr(*classes) if len(classes) == 1 else 'none'}. Name the folder that "
            "holds the class folders, or use a label table.",
        )
        require(
            not {name.lower() for name in classes} <= _SPLIT_NAMES,
            f"The subfolders of {folder} ({', '.join(classes)}) are splits, not classes. "
            "Name the folder that holds the class folders.",
        )
        ids = tuple(name for images in classes.values() for name in images)
        sizes = [len(images) for images in classes.values()]
        return Dataset(
            ids=ids,
            paths=tuple(folder / name for name in ids),
            concepts=tuple(classes),
            labels=np.repeat(np.eye(len(classes), dtype=np.int8), sizes, axis=0),
            exclusive=True,
            notes=note("Folders with no image, left out", empty)
            + note("Images outside any class folder, left out", loose)
            + note("Files of no known image type, left out", others),
        )
