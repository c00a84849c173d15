import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from kernelweave.errors import InputError
from kernelweave.features.codebook import Codebook, assign_words
from kernelweave.features.points import Points
from kernelweave.threads import blocks


def as_points(values, n_images=10):
    parts = np.array_split(values, n_images)
    return Points.join([Points.of_image(part, np.zeros((len(part), 2)), 9, 9) for part in parts])


def random_bytes(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("n_words", [1, 50])
@pytest.mark.parametrize(
    ("low", "high", "n_values", "dtype"),
    [
        (0, 3, 7, np.uint8),  # full of ties
        (0, 256, 72, np.uint8),
        (253, 256, 384, np.uint8),  # near ties that float32 would round away
        (10**5, 10**5 + 9, 60, np.int32),
    ],
)
def test_words_are_exactly_the_nearest_centres(low, high, n_values, dtype, n_words):
    rng = np.random.default_rng(0)
    values = rng.integers(low, high, (2501, n_values), dtype)
    centres = rng.integers(low, high, (n_words, n_values)).astype(np.float32)
    words = assign_words(as_points(values), centres, n_jobs=2).values
    assert words.dtype == np.int32
    np.testing.assert_array_equal(words, cdist(values, centres, "sqeuclidean").argmin(1)[:, None])


def test_centres_depend_on_the_seed_but_not_on_chunks_or_threads():
    points = as_points(random_bytes(4000, 16))
    codebook = Codebook(words=20, samples=1505)
    whole = codebook.learn([points], 10, seed=1)
    chunks = (points.take(block) for block in blocks(10, 3))
    np.testing.assert_array_equal(codebook.learn(chunks, 10, seed=1, n_jobs=2), whole)
    assert not np.array_equal(codebook.learn([points], 10, seed=2), whole)


def test_distortion_is_as_low_as_scikit_learns():
    values = random_bytes(3000, 8)
    centres = Codebook(words=30).learn([as_points(values)], 10, seed=0)
    peer = KMeans(30, random_state=0).fit(values)
    assert cdist(values, centres, "sqeuclidean").min(axis=1).sum() < 1.03 * peer.inertia_


def test_a_crowded_image_gets_no_more_than_its_share():
    images = [as_points(np.full((n, 1), value, np.uint8), 1) for n, value in [(900, 0), (10, 200)]]
    assert Codebook(words=1, samples=20).learn(images, 2, seed=0).tolist() == [[100]]


def test_fewer_distinct_descriptors_than_words():
    points = as_points(np.tile(random_bytes(3, 8), (20, 1)))
    centres = Codebook(words=10).learn([points], 10, seed=0)
    words = assign_words(points, centres).values[:, 0]
    assert centres.shape == (10, 8)
    assert set(words) == {0, 1, 2}
    np.testing.assert_array_equal(centres[words], points.values)


def test_no_descriptors():
    points = as_points(random_bytes(0, 8))
    centres = Codebook(words=10).learn([points], 10, seed=0)
    assert centres.shape == (10, 8)
    assert assign_words(points, centres).values.shape == (0, 1)


def test_codebook_of_another_feature_is_refused():
    with pytest.raises(InputError, match="descriptors of 8 values"):
        assign_words(as_points(random_bytes(20, 8)), np.zeros((5, 9), np.float32))
