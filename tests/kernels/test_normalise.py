import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import KernelCenterer

from kernelweave.kernels.normalise import Normaliser


def expected_kernels(train, test, normalize):
    if normalize == "center":
        centerer = KernelCenterer().fit(train)
        train, test = centerer.transform(train), centerer.transform(test)
    diagonal = train.diagonal().mean()
    divisor = {None: 1, "variance": diagonal - train.mean()}.get(normalize, diagonal)
    return train / divisor, test / divisor


@pytest.mark.parametrize("normalize", [None, "trace", "variance", "center"])
@pytest.mark.parametrize("is_distance", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_learns_on_training_data_and_applies_to_new(normalize, is_distance, dtype, tolerance):
    x = np.random.default_rng(0).random((50, 4))
    x[40:] += 0.5
    raw = cdist(x, x[:40], "sqeuclidean") if is_distance else x @ x[:40].T
    kernel = np.exp(-raw / raw[:40].mean()) if is_distance else raw
    train, test = raw[:40].astype(dtype), raw[40:].astype(dtype)
    normaliser = Normaliser.fit_transform(train, normalize, is_distance)
    assert normaliser.transform(test) is test
    expected = expected_kernels(kernel[:40], kernel[40:], normalize)
    np.testing.assert_allclose(np.vstack([train, test]), np.vstack(expected), atol=tolerance)


@pytest.mark.parametrize("normalize", ["variance", "center"])
@pytest.mark.parametrize(("value", "is_distance"), [(0.3, False), (0, False), (0, True)])
def test_a_constant_kernel_becomes_zero(normalize, value, is_distance):
    block = np.full((30, 30), value, np.float32)
    Normaliser.fit_transform(block, normalize, is_distance)
    np.testing.assert_array_equal(block, 0)
