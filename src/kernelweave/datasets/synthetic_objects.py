"""A synthetic stand-in for an object recognition set."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelweave.datasets.painting import SHAPES, TEXTURES, background, colour, paint, save
from kernelweave.errors import require
from kernelweave.seeds import named_rng

# Ordered so that even a few classes share shapes and textures: neither cue is enough alone.
_CLASSES = [(texture, shape) for shape in SHAPES for texture in TEXTURES]


@dataclass(frozen=True)
class SyntheticObjects:
    """Class folders of one textured shape on clutter. Each class leans loosely to one hue."""

    classes: int = 6
    per_class: int = 24
    size: int = 96
    seed: int = 0

    def __post_init__(self) -> None:
        require(2 <= self.classes <= len(_CLASSES), f"classes must be from 2 to {len(_CLASSES)}")
        require(self.per_class >= 1, "per_class must be at least 1")
        require(32 <= self.size <= 1024, "size must be from 32 to 1024")

    def write(self, folder: Path) -> None:
        for number, (texture, shape) in enumerate(_CLASSES[: self.classes]):
            name = f"{texture}_{shape}"
            for i in range(self.per_class):
                rng = named_rng(self.seed, "synthetic objects", name, i)
                canvas = background(rng, self.size, clutter=6)
                paint(
                    canvas,
                    rng,
                    shape=shape,
                    fill=colour(rng, rng.normal(number / self.classes, 0.2), rng.uniform(0.2, 0.8)),
                    centre=np.clip(rng.normal(0.5, 0.07, 2), 0.2, 0.8),
                    radius=rng.uniform(0.24, 0.36),
                    texture=texture,
                    contrast=rng.uniform(0.1, 0.7),
                )
                save(canvas, rng, folder / name / f"synthetic_{i:04d}.png")
