"""Image files of any common kind -> upright 8-bit RGB pixels."""

import hashlib
import re
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from kernelweave.errors import InputError, require
from kernelweave.features.deep_images import (
    deep_grey_to_bytes,
    has_16_bits,
    load_deep_colour,
    tiff_tags,
)
from kernelweave.threads import thread_map

MAX_PIXELS = 150_000_000


# Pillow knows many more, some of which start other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
# By EXIF orientation. ImageOps.exif_transpose also rewrites the tags, which fails on odd ones.
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow warns from 89 megapixels on; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(path: str | PathLike[str], max_side: int) -> np.ndarray:
    """Return (height, width, 3) uint8 RGB, shrunk if a side is longer than `max_side`."""
    return shrink(_decode(Path(path), max_side), max_side)


def shrink(image: Image.Image, max_side: int) -> np.ndarray:
    """Return a grey or RGB image as (height, width, 3) uint8, no side longer than `max_side`."""
    if (size := _fitted(image.size, max_side)) != image.size:
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    return np.array(_rgb(image))


def check_images(
    paths: Sequence[str | PathLike[str]], n_jobs: int = 1, progress: bool = False
) -> list[str]:
    """Return a digest of each image's pixels, or raise one error that lists every bad file."""
    results = thread_map(_digest, paths, n_jobs, "Checking images" if progress else None)
    faults = [f"\n  {result}" for result in results if isinstance(result, InputError)]
    require(not faults, f"{len(faults)} of {len(paths)} images cannot be used:{''.join(faults)}")
    return [str(result) for result in results]


def _digest(path: str | PathLike[str]) -> str | InputError:
    try:
        image = _decode(Path(path))
    except InputError as error:
        return InputError(str(error))  # a copy, as the traceback keeps the pixels alive
    digest = hashlib.sha256(str(image.size).encode())
    digest.update(_rgb(image).tobytes())
    return digest.hexdigest()


def _rgb(image: Image.Image) -> Image.Image:
    return image if image.mode == "RGB" else image.convert("RGB")


def _fitted(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    scale = min(1.0, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _decode(path: Path, max_side: int | None = None) -> Image.Image:
    """Return an upright, opaque image of mode L or RGB. JPEGs skip detail beyond `max_side`."""
    try:
        with path.open("rb") as file:
            return _opaque(_load(file, max_side))
    except UnidentifiedImageError:
        cause = f"damaged, or not an image in a known format ({', '.join(_FORMATS)})"
    except Image.DecompressionBombError as error:
        cause = _too_large(re.findall(r"\d+", str(error))[0])
    except InputError as error:
        cause = str(error)
    except MemoryError:
        raise
    except Exception as error:  # decoders report damage through a dozen exception types
        cause = getattr(error, "strerror", None) or f"damaged or truncated ({error})"
    raise InputError(f"{path}: {cause}")


def _load(file: BinaryIO, max_side: int | None) -> Image.Image:
    require(file.read(1), "the file is empty")
    try:
        image: Image.Image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        tags = tiff_tags(file)  # Pillow has no mode for TIFFs with float colour
        _check_size(tags[Tag.ImageWidth], tags[Tag.ImageLength])
        return load_deep_colour(file, tags)
    _check_size(*image.size)
    tags = getattr(image, "tag_v2", {})
    if image.mode in ("RGB", "RGBA") and has_16_bits(image, tags):
        deep = load_deep_colour(file, tags)
        if image.format == "PNG":  # OpenCV has turned a TIFF already
            deep.info["exif"] = image.getexif().tobytes()
        image = deep
    elif max_side:
        image.draft(None, _fitted(image.size, 2 * max_side))
    image.load()  # turns a TIFF and drops its tag
    if (orientation := image.getexif().get(Tag.Orientation)) in _TO_UPRIGHT:
        image = image.transpose(_TO_UPRIGHT[orientation])
    return deep_grey_to_bytes(image, tags) if image.mode.startswith(("I", "F")) else image


def _opaque(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _check_size(width: int, height: int) -> None:
    require(width * height <= MAX_PIXELS, _too_large(f"{width} x {height}"))


def _too_large(size: str) -> str:
    return (
        f"{size} pixels is over the limit of {MAX_PIXELS // 10**6} megapixels; "
        "save a smaller copy (features use only a few hundred pixels a side)"
    )
