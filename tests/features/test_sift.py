from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from kernelweave.errors import InputError
from kernelweave.features.dense_sift import DenseSift
from kernelweave.features.dog_sift import DogSift


def texture(height, width, blur=1.5):
    noise = gaussian_filter(
        np.random.default_rng(0).normal(size=(height, width, 3)), (blur, blur, 0)
    )
    return np.clip(128 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


def brute_force(planes, left, top, sift):
    """One descriptor, pixel by pixel."""
    cells, patch = sift.cells, sift.patch
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), "edge")
    dx = (padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]) / 2
    dy = (padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]) / 2
    width = patch / cells
    centres = (np.arange(cells) + 0.5) * width
    sums = np.zeros((len(planes), cells, cells, 8))
    for channel, y, x in np.ndindex(len(planes), patch, patch):
        gradient = complex(dx[channel, top + y, left + x], dy[channel, top + y, left + x])
        turns = np.angle(gradient * np.exp(-1j * np.arange(8) * np.pi / 4)) / (np.pi / 4)
        distances = (y + 0.5 - centres) / width, (x + 0.5 - centres) / width, turns
        shares = [np.maximum(0, 1 - np.abs(distance)) for distance in distances]
        radius = np.hypot(x + 0.5 - patch / 2, y + 0.5 - patch / 2)
        window = np.exp(-0.5 * (radius / (patch / 2)) ** 2)
        sums[channel] += abs(gradient) * window / width**2 * np.einsum("i,j,k", *shares)
    norm = np.linalg.norm(sums)
    length = min(1, norm / np.sqrt(sums.size / 8) / sift.weak_gradient)
    clipped = np.minimum(sums.ravel() / norm, 0.2) ** (0.5 if sift.root else 1)
    return np.minimum(512 * length * clipped / np.linalg.norm(clipped), 255)


@pytest.mark.parametrize(
    "sift",
    [
        DenseSift(),
        DenseSift(colour="grey", cells=4, step=6, root=False),
        DenseSift(colour="grey", patch=7, step=11, smoothing=0),
        DenseSift(cells=4, patch=9, step=10, weak_gradient=50),
    ],
)
def test_dense_sift_matches_brute_force(sift):
    image = texture(35, 42)
    image[:, :20] //= 16  # patches on both sides of the weak-gradient threshold
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[None]
    planes = (grey if sift.colour == "grey" else image.transpose(2, 0, 1)).astype(float)
    planes = gaussian_filter(planes, (0, sift.smoothing, sift.smoothing), mode="mirror")
    points = sift.describe(image)
    corners = (points.xy - sift.patch / 2).astype(int)
    assert len(corners) == ((35 - sift.patch) // sift.step + 1) * (
        (42 - sift.patch) // sift.step + 1
    )
    assert points.values.dtype == np.uint8
    expected = [brute_force(planes, left, top, sift) for left, top in corners]
    np.testing.assert_allclose(points.values, expected, atol=0.75)


def test_grid_is_centred_and_row_major():
    points = DenseSift().describe(texture(24, 36))
    assert points.xy.tolist() == [[x, y] for y in (8, 16) for x in (10, 18, 26)]
    assert points.values.shape == (6, 216)
    assert points.sizes.tolist() == [[36, 24]]


@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (200, 1), (2, 3), (15, 40), (40, 15)])
def test_tiny_blank_images_have_no_points(shape):
    image = np.zeros((*shape, 3), np.uint8)
    assert DenseSift().describe(image).values.shape == (0, 216)
    assert DogSift().describe(image).values.shape == (0, 72)


@pytest.mark.parametrize("level", [0, 77, 255])
def test_blank_image_has_zero_descriptors_and_no_keypoints(level):
    image = np.full((50, 53, 3), level, np.uint8)
    assert DenseSift().describe(image).values.max() == 0
    assert DogSift().describe(image).xy.shape == (0, 2)


def test_dog_finds_a_blob_at_its_place_and_scale():
    y, x = np.mgrid[:80, :100] + 0.5
    blob = 255 * np.exp(-((x - 60.5) ** 2 + (y - 30.5) ** 2) / (2 * 5**2))
    strongest = DogSift().detect(blob.astype(np.uint8))[0]
    np.testing.assert_allclose(strongest[:2], (60.5, 30.5), atol=0.2)
    assert strongest[2] == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize(("shape", "contrast"), [((120, 151), 0), ((97, 64), 0.08), ((13, 90), 0)])
def test_upright_keypoints_are_those_of_opencv(shape, contrast):
    grey = texture(*shape)[..., 0] // 2 + texture(*shape, blur=6)[..., 1] // 2
    found = cv2.SIFT.create(contrastThreshold=contrast, enable_precise_upscale=True).detect(grey)
    strongest_first = sorted({(-point.response, *point.pt, point.size / 2) for point in found})
    keypoints = DogSift(contrast=contrast).detect(grey)
    assert len(keypoints) > 3
    np.testing.assert_allclose(
        keypoints[:, :3] - (0.5, 0.5, 0), np.array(strongest_first)[:, 1:], atol=1e-3
    )


def test_dog_descriptor_is_the_dense_one_at_one_sample_a_pixel():
    image = texture(36, 36)
    dense = DenseSift(colour="grey", patch=12, smoothing=0.35, weak_gradient=0).describe(image)
    keypoints = np.array([[x, y, 1, 0] for x, y in dense.xy], float)
    values = DogSift(cell_width=4, root=True).describe_at(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), keypoints
    )
    assert np.abs(values.astype(int) - dense.values).max() <= 1


def test_dog_descriptor_follows_scale():
    grey = texture(90, 90, blur=3)[..., 0]
    keypoints = np.array([[x, y, 1.5, 0] for x in (25, 45, 65) for y in (25, 45, 65)])
    larger = cv2.resize(grey, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    first = DogSift().describe_at(grey, keypoints).astype(float)
    second = DogSift().describe_at(larger, 3 * keypoints)
    distances = np.linalg.norm(first[:, None] - second, axis=2)
    assert distances.diagonal().max() < distances[~np.eye(9, dtype=bool)].min() / 2


def test_dog_descriptor_follows_rotation_unless_upright():
    image = texture(97, 97, blur=2)

    def median_distance(sift):
        first, second = sift.describe(image).values, sift.describe(np.rot90(image).copy()).values
        return np.median(np.linalg.norm(first[:, None].astype(float) - second, axis=2).min(axis=1))

    assert median_distance(DogSift(upright=False)) < median_distance(DogSift()) / 4


def test_dog_keeps_the_strongest_points_once_each():
    image = texture(80, 80)
    every, few = DogSift().describe(image), DogSift(max_points=5).describe(image)
    assert len(np.unique(every.xy, axis=0)) == len(every.xy) > 5
    np.testing.assert_array_equal(few.values, every.values[:5])


@pytest.mark.parametrize(
    ("feature", "name", "value"),
    [
        (DenseSift(), "colour", "gray"),
        (DenseSift(), "cells", 5),
        (DenseSift(), "step", 0),
        (DenseSift(), "max_side", 8),
        (DenseSift(), "smoothing", float("nan")),
        (DogSift(), "contrast", -1),
        (DogSift(), "max_points", 10**6),
    ],
)
def test_bad_settings_are_named(feature, name, value):
    with pytest.raises(InputError, match=name):
        replace(feature, **{name: value})
