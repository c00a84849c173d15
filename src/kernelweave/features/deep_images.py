"""Images of more than 8 bits a sample -> bytes."""

from collections.abc import Mapping
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from kernelweave.errors import InputError, require

TiffTags = Mapping[int, Any]  # empty for other formats


_SENSOR_BITS = (8, 10, 12, 14, 16)


def has_16_bits(image: Image.Image, tags: TiffTags) -> bool:
    if image.format == "PNG":
        return ";16" in image.tile[0].args  # type: ignore[attr-defined]
    return 16 in tags.get(Tag.BitsPerSample, ())


def tiff_tags(file: BinaryIO) -> TiffTags:
    file.seek(0)
    header = file.read(8)
    if header[:4] not in (b"II*\0", b"MM\0*"):
        raise UnidentifiedImageError
    tags = TiffImagePlugin.ImageFileDirectory_v2(header)
    file.seek(tags.next)
    tags.load(file)
    require(Tag.ImageLength in tags, "damaged or truncated (no image size)")
    return tags


def deep_grey_to_bytes(image: Image.Image, tags: TiffTags) -> Image.Image:
    samples = np.asarray(image)
    if samples.dtype == np.int32 and tags.get(Tag.SampleFormat, (1,)) == (1,):
        samples = samples.view(np.uint32)  # Pillow reads unsigned samples as signed
    if image.has_transparency_data:
        opaque = samples != image.info["transparency"]
        return Image.fromarray(np.dstack([_to_bytes(samples, opaque), opaque * np.uint8(255)]))
    zero_is_white = tags.get(Tag.PhotometricInterpretation) == 0
    return Image.fromarray(~_to_bytes(samples) if zero_is_white else _to_bytes(samples))


def load_deep_colour(file: BinaryIO, tags: TiffTags) -> Image.Image:
    """Decode with OpenCV, because Pillow keeps only the high byte of 16-bit colour."""
    bands = tags.get(Tag.SamplesPerPixel, 1)
    require(
        bands == 1 or (bands in (3, 4) and tags.get(Tag.PlanarConfiguration, 1) == 1),
        f"this layout of {bands} TIFF bands cannot be read; save it as grey or interleaved RGB",
    )
    file.seek(0)
    samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise InputError("damaged or truncated, or its type of sample is not supported")
    if samples.ndim == 2:
        return Image.fromarray(_to_bytes(samples))
    colour = samples[..., 2::-1]
    if samples.shape[2] == 3:
        return Image.fromarray(_to_bytes(colour))
    alpha = samples[..., 3:]
    return Image.fromarray(np.dstack([_to_bytes(colour, alpha > 0), _to_bytes(alpha)]))


def _to_bytes(samples: np.ndarray, visible: np.ndarray | bool = True) -> np.ndarray:
    """Map samples to 0..255 from the range that the visible ones appear to use."""
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    low = float(values.min(initial=0, where=visible))
    high = float(values.max(initial=1, where=visible))
    if samples.dtype.kind != "f" and low == 0:
        high = next((2**bits - 1 for bits in _SENSOR_BITS if high < 2**bits), high)
    values *= 255 / (high - low)
    values += 0.5 - low * 255 / (high - low)
    return values.clip(0, 255, out=values).astype(np.uint8)
