from fractions import Fraction

import numpy as np
import pytest

from kernelweave.features.colour_cells import CHANNELS, ColourCells

IMAGE = np.random.default_rng(0).integers(0, 256, (21, 27, 3), np.uint8)
IMAGE[0, :5] = [(0, 0, 0), (255, 255, 255), (255, 0, 0), (255, 255, 0), (0, 0, 255)]


def shares_of_range(r, g, b):
    total = r + g + b
    red, green, blue = (Fraction(c, total) if total else Fraction(1, 3) for c in (r, g, b))
    return {
        "grey": Fraction(total, 3) / 255,
        "opponent1": (Fraction(r - g, 255) + 1) / 2,
        "opponent2": (Fraction(r + g - 2 * b, 510) + 1) / 2,
        "red": red,
        "green": green,
        "blue": blue,
    }


@pytest.mark.parametrize(("grid", "bins"), [(8, 10), (3, 4)])
def test_counts_match_brute_force(grid, bins):
    expected = np.zeros((grid, grid, 6, bins), int)
    for i, j in np.ndindex(grid, grid):
        cell = IMAGE[i * 21 // grid : (i + 1) * 21 // grid, j * 27 // grid : (j + 1) * 27 // grid]
        for pixel in cell.reshape(-1, 3).tolist():
            for name, share in shares_of_range(*pixel).items():
                expected[i, j, CHANNELS.index(name), min(int(share * bins), bins - 1)] += 1
    values = ColourCells(grid=grid, bins=bins).describe(IMAGE).values
    assert values.dtype == np.int32
    np.testing.assert_array_equal(values, expected.reshape(grid * grid, -1))


def test_fine_cells_add_up_to_coarse_cells():
    fine, coarse = (ColourCells(grid=grid).describe(IMAGE).values for grid in (8, 4))
    np.testing.assert_array_equal(fine.reshape(4, 2, 4, 2, 60).sum((1, 3)).reshape(16, 60), coarse)


def test_one_pixel_fills_one_cell():
    assert ColourCells().describe(IMAGE[:1, :1]).values.sum(axis=1).tolist() == [0] * 63 + [6]
