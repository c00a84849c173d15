import numpy as np
import pytest

from kernelweave.features.points import Points


@pytest.fixture(scope="session")
def synthetic_words():
    """Make images of `counts` points: half on a grid, full of ties, and half scattered."""

    def make(counts, n_words=12, seed=0):
        rng = np.random.default_rng(seed)
        images = []
        for index, count in enumerate(counts):
            width, height = rng.integers(90, 130, 2)
            if index % 2:
                xy = rng.random((count, 2)) ** 2 * (width, height)
            else:
                side = int(np.sqrt(count)) + 1
                xy = np.stack(np.divmod(np.arange(count), side), axis=1) * (88 // side)
            words = (rng.random((count, 1)) ** 3 * n_words).astype(np.int32)
            images.append(Points.of_image(words, xy, width, height))
        return Points.join(images)

    return make
