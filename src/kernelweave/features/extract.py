"""Run a feature over many images."""

from collections.abc import Sequence
from os import PathLike

import cv2
import numpy as np
from PIL import Image

from kernelweave.errors import require
from kernelweave.features.images import read_image, shrink
from kernelweave.features.points import Feature, Points
from kernelweave.threads import blocks, thread_map


def extract(
    feature: Feature,
    images: Sequence[str | PathLike[str] | np.ndarray] | np.ndarray,
    n_jobs: int = 1,
    progress: bool = False,
) -> Points:
    """Describe images given as paths, or as uint8 arrays of shape (h, w) or (h, w, 3)."""
    require(not isinstance(images, str | PathLike), f"expected a list of images, not {images!r}")
    require(len(images), "there are no images to describe")

    def pixels(index: int) -> np.ndarray:
        image = images[index]
        if isinstance(image, str | PathLike):
            return read_image(image, feature.max_side)
        return shrink(_from_array(np.asarray(image), index), feature.max_side)

    def describe(run: slice) -> Points:
        if hasattr(feature, "describe_batch"):
            return feature.describe_batch([pixels(index) for index in range(run.start, run.stop)])
        return feature.describe(pixels(run.start))

    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # the threads go to whole images; OpenCV would add one a core
    try:
        label = "Describing images" if progress else None
        runs = blocks(len(images), getattr(feature, "batch", 1))
        return Points.join(thread_map(describe, runs, n_jobs, label))
    finally:
        cv2.setNumThreads(opencv_threads)


def _from_array(pixels: np.ndarray, index: int) -> Image.Image:
    grey_or_rgb = pixels.ndim == 2 or pixels.shape[2:] == (3,)
    require(
        pixels.dtype == np.uint8 and grey_or_rgb and pixels.size,
        f"image {index} must be a path, or a uint8 array of shape (height, width) or "
        f"(height, width, 3), but is {pixels.dtype} of shape {pixels.shape}",
    )
    return Image.fromarray(pixels)
