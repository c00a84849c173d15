"""SIFT on a regular grid, in grey or in RGB."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from kernelweave.errors import require
from kernelweave.features.points import Points
from kernelweave.features.sift_grid import describe_grid, patch_starts


@dataclass(frozen=True)
class DenseSift:
    """`cells` x `cells` x 8 values a channel, for a square of `patch` pixels every `step`."""

    max_side: int = 300
    colour: Literal["grey", "rgb"] = "rgb"
    cells: int = 3
    patch: int = 16
    step: int = 8
    smoothing: float = 0.7  # standard deviation of the Gaussian blur, in pixels
    weak_gradient: float = 2.0  # grey levels a pixel; weaker patches are left unnormalised
    root: bool = True  # take square roots, so that distances are Hellinger's

    def __post_init__(self) -> None:
        require(self.colour in ("grey", "rgb"), f"colour must be grey or rgb, not {self.colour!r}")
        require(self.cells in (3, 4), f"cells must be 3 or 4, not {self.cells}")
        require(self.patch >= self.cells, f"patch must be at least cells, not {self.patch}")
        require(self.max_side >= self.patch, f"max_side must be at least patch ({self.patch})")
        require(1 <= self.step <= self.max_side, f"step must be 1 to max_side, not {self.step}")
        require(0 <= self.smoothing <= self.patch, "smoothing must be from 0 to patch")
        require(0 <= self.weak_gradient <= 255, "weak_gradient must be from 0 to 255")

    def describe(self, image: np.ndarray) -> Points:
        height, width = image.shape[:2]
        if self.colour == "grey":
            planes = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[None].astype(np.float32)
        else:
            planes = image.transpose(2, 0, 1).astype(np.float32, order="C")
        if self.smoothing:
            for plane in planes:
                cv2.GaussianBlur(plane, (0, 0), self.smoothing, dst=plane)
        values = describe_grid(
            planes, self.cells, self.patch, self.step, self.weak_gradient, self.root
        )
        corners = np.meshgrid(*(patch_starts(s, self.patch, self.step) for s in (width, height)))
        centres = np.stack(corners, axis=-1).reshape(-1, 2) + self.patch / 2
        return Points.of_image(values, centres, width, height)
