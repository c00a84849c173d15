from itertools import permutations, product

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.metrics.pairwise import additive_chi2_kernel

from kernelweave.errors import InputError
from kernelweave.features.colour_cells import CHANNELS, ColourCells
from kernelweave.features.dense_sift import DenseSift
from kernelweave.features.points import Points
from kernelweave.kernels.phocol import Phocol, slant, sort_cost


def as_points(counts):
    xy = np.zeros((counts.shape[1], 2))
    return Points.join([Points.of_image(cells.astype(np.int32), xy, 9, 9) for cells in counts])


def test_slant_of_the_papers_three_histograms():
    counts = np.array([[0] * 9 + [7], [3] * 10, [7] + [0] * 9, [0] * 10])
    np.testing.assert_allclose(slant(counts), [0, 2.151282, np.log(10), 0], atol=1e-6)


def test_sort_cost_reaches_one_and_no_more():
    for grid in (2, 3, 4, 8):
        cells = np.arange(grid**2)
        assert sort_cost(cells) == sort_cost(cells.reshape(grid, grid)[:, ::-1].ravel()) == 0
        assert sort_cost(cells[::-1]) == 1
    assert sort_cost(np.array(list(permutations(range(9))))).max() == 1
    assert sort_cost(np.array([4, 1, 2, 3, 0, *range(5, 16)])) == 1 / 16


def describe(counts, channel, grid, cells):
    own = counts.reshape(8, 8, 6, 10)[:, :, CHANNELS.index(channel)]
    side = 8 // grid
    merged = [
        own[top : top + side, left : left + side].sum(axis=(0, 1))
        for top, left in product(range(0, 8, side), repeat=2)
    ]
    order = list(range(grid**2))
    if cells != "unsorted":
        order.sort(key=lambda k: entropy(merged[k].cumsum()) if merged[k].any() else 0)
    cost = sum(max(old // grid - new // grid, 0) for new, old in enumerate(order)) / (grid**3 / 4)
    return np.concatenate([merged[k] / max(merged[k].sum(), 1) for k in order]) / grid**2, cost


@pytest.mark.parametrize("cells", ["unsorted", "sorted", "sorted_with_cost"])
def test_matches_the_equations(cells):
    counts = np.random.default_rng(0).poisson(3, (4, 64, 60))
    counts[0, 10:50] = 0
    family = Phocol(("blue", "opponent1"), cells=cells)
    assert family.names() == ("blue_4", "blue_8", "opponent1_4", "opponent1_8")
    kernels = product(family.channels, family.grids)
    for distances, kernel in zip(family.compute(as_points(counts)), kernels, strict=True):
        histograms, costs = zip(*(describe(one, *kernel, cells) for one in counts), strict=True)
        expected = -additive_chi2_kernel(np.array(histograms))
        if cells == "sorted_with_cost":
            expected += np.subtract.outer(costs, costs) ** 2
        np.testing.assert_allclose(distances, expected, rtol=1e-5)


def test_equal_slants_keep_their_order():
    """These accumulate to (1, 1, 1, 1, 4) / 8 and (0, 1, 1, 1, 1) / 4: two bits each."""
    tied = np.array([[1, 0, 0, 0, 3], [0, 1, 0, 0, 0]])
    rng = np.random.default_rng(0)
    counts = np.tile(tied[rng.integers(2, size=(5, 64))] * rng.integers(1, 99, (5, 64, 1)), 6)
    unsorted, with_cost = (
        Phocol(grids=(8,), cells=cells).compute(as_points(counts))
        for cells in ("unsorted", "sorted_with_cost")
    )
    assert unsorted.any()
    np.testing.assert_array_equal(with_cost, unsorted)


def test_sorting_ignores_a_flip_but_its_cost_does_not():
    ramp = np.broadcast_to(np.arange(0, 256, 4, np.uint8)[:, None, None], (64, 64, 3))
    images = Points.join([ColourCells().describe(image.copy()) for image in (ramp, ramp[::-1])])
    unsorted, in_order, with_cost = (
        Phocol(("grey",), (8,), cells).compute(images)[0, 0, 1]
        for cells in ("unsorted", "sorted", "sorted_with_cost")
    )
    assert (unsorted, in_order, with_cost) == pytest.approx((2, 0, 1))


def test_checks_its_feature():
    Phocol().check_feature(ColourCells(grid=16))
    with pytest.raises(InputError, match="colour_cells feature, not DenseSift"):
        Phocol().check_feature(DenseSift())
    with pytest.raises(InputError, match="divide"):
        Phocol().check_feature(ColourCells(grid=12))
    with pytest.raises(InputError, match="divide"):
        Phocol().compute(as_points(np.ones((2, 16, 60))))
