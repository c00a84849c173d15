"""MIRFLICKR-25000: numbered photos, and a file of numbers for each concept."""

import re
from dataclasses import dataclass
from pathlib import Path

from kernelweave.datasets.assemble import assemble
from kernelweave.datasets.dataset import Dataset
from kernelweave.datasets.listing import entries, is_image, note
from kernelweave.datasets.text import read_fields
from kernelweave.errors import InputError, require
from kernelweave.seeds import named_rng

_IMAGE = re.compile(r"im(\d+)\.\w+", re.IGNORECASE)
_NO_CONCEPT = re.compile(r"readme.*|.*_r1", re.IGNORECASE)
# Where unpacking each archive, by us or by hand, leaves its files.
_IMAGE_FOLDERS = ("mirflickr/", "mirflickr25k/mirflickr/", "")
_ANNOTATIONS = "mirflickr25k_annotations_v080"
_ANNOTATION_FOLDERS = (
    *("annotations", f"annotations/{_ANNOTATIONS}", _ANNOTATIONS, "."),
    *(f"../{_ANNOTATIONS}", f"../../{_ANNOTATIONS}"),
)


@dataclass(frozen=True)
class MirFlickr:
    """A seeded subset of the images, or all if there are fewer. The draw never sees a label."""

    subset: int = 5000
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.subset >= 1, "subset must be at least 1")

    def read(self, folder: Path) -> Dataset:
        images = _find_images(folder)
        numbers = sorted(images)
        order = named_rng(self.seed, "mirflickr subset").permutation(len(numbers))
        chosen = {numbers[i] for i in order[: self.subset]}
        present: dict[str, set[str]] = {images[number]: set() for number in chosen}
        files = _find_annotations(folder)
        missing: set[int] = set()
        for file in files:
            concept, positives = file.stem, _read_numbers(file)
            missing |= positives - images.keys()
            for number in positives & chosen:
                present[images[number]].add(concept)
        notes = note("Annotated images that are missing", [f"im{n}" for n in sorted(missing)])
        return assemble(folder, [file.stem for file in files], present, notes)


def _find_images(folder: Path) -> dict[int, str]:
    # No walk through the whole tree: meta/ holds several text files an image.
    for prefix in _IMAGE_FOLDERS:
        if (folder / prefix).is_dir():
            names = (entry.name for entry in entries(folder / prefix) if is_image(entry.name))
            matches = filter(None, map(_IMAGE.fullmatch, names))
            if images := {int(match[1]): prefix + match[0] for match in matches}:
                return images
    raise InputError(f"There is no im<number>.jpg in {folder}. Unpack mirflickr25k.zip there.")


def _find_annotations(folder: Path) -> list[Path]:
    for place in filter(Path.is_dir, (folder / name for name in _ANNOTATION_FOLDERS)):
        files = [place / e.name for e in entries(place) if e.name.lower().endswith(".txt")]
        if files := [file for file in files if not _NO_CONCEPT.fullmatch(file.stem)]:
            return files
    raise InputError(
        f"There is no <concept>.txt in {folder / 'annotations'}. Unpack {_ANNOTATIONS}.zip there."
    )


def _read_numbers(file: Path) -> set[int]:
    numbers = set()
    for line, fields in read_fields(file):
        if len(fields) > 1 or not fields[0].isdecimal():
            raise InputError(f"{file}, line {line}: {' '.join(fields)!r} is not an image number.")
        numbers.add(int(fields[0]))
    return numbers
