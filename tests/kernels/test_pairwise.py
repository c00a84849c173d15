import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import additive_chi2_kernel

from kernelweave.errors import InputError
from kernelweave.kernels import chi2_distance, intersection_kernel


def pairs_of_filled_bins(x, y):
    filled = x.any(axis=0) | y.any(axis=0)
    return x[:, None, filled].astype(float), y[:, filled].astype(float)


def chi2_formula(x, y):
    x, y = pairs_of_filled_bins(x, y)
    return ((x - y) * ((x - y) / np.where(x + y > 0, x + y, 1))).sum(axis=2)


def intersection_formula(x, y):
    return np.minimum(*pairs_of_filled_bins(x, y)).sum(axis=2)


FORMULAS = {chi2_distance: chi2_formula, intersection_kernel: intersection_formula}
both = pytest.mark.parametrize("function", FORMULAS)


def histograms(n_rows, share, dtype=np.float64, seed=0):
    """Bins from rare to common. A low share adds empty bins, which makes chi-squared skip them."""
    rng = np.random.default_rng(seed)
    filled = rng.random((n_rows, 23)) < np.linspace(0.1, 2, 23) * share
    values = (rng.random(filled.shape) * filled).astype(dtype)
    return np.pad(values, ((0, 0), (0, 170))) if share < 0.5 else values


@both
@pytest.mark.parametrize("share", [0.2, 0.9])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_matches_the_formula(function, share, dtype, tolerance):
    x, y = histograms(140, share, dtype), histograms(530, share, dtype, seed=1)
    x.flags.writeable = y.flags.writeable = False
    result = function(x, y)
    assert result.dtype == dtype
    np.testing.assert_allclose(result, FORMULAS[function](x, y), rtol=tolerance)
    np.testing.assert_array_equal(function(sparse.csc_matrix(x), sparse.coo_array(y)), result)
    np.testing.assert_array_equal(function(np.asfortranarray(x[5:9]), y), result[5:9])


def test_chi2_matches_scikit_learn():
    x = histograms(50, 0.3)
    np.testing.assert_allclose(chi2_distance(x), -additive_chi2_kernel(x), rtol=1e-13)


@both
@pytest.mark.parametrize("share", [0.2, 0.9])
def test_symmetry_and_threads_change_no_bit(function, share):
    x = histograms(700, share, np.float32)
    result = function(x, n_jobs=2)
    np.testing.assert_array_equal(result, result.T)
    np.testing.assert_array_equal(result, function(x, x.copy()))
    assert result.min() >= 0
    assert function is intersection_kernel or not result.diagonal().any()


@pytest.mark.parametrize("share", [0.2, 0.9])
def test_near_duplicates_keep_their_digits(share):
    x = histograms(30, share, np.float32)
    x[:, 0] = 1e7
    np.testing.assert_allclose(chi2_distance(x), chi2_formula(x, x), rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1e-8, 1e8, 1e30])
def test_any_scale(scale):
    x = histograms(30, 0.9, np.float32) * np.float32(scale)
    np.testing.assert_allclose(chi2_distance(x), chi2_formula(x, x), rtol=1e-5)


@both
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, ">f8", object])
def test_any_numeric_type(function, dtype):
    x = (histograms(9, 0.5) * 255).round().astype(dtype)
    expected = FORMULAS[function](x.astype(float), x.astype(float))
    np.testing.assert_allclose(function(x), expected, rtol=1e-5)
    np.testing.assert_allclose(function(x.astype(np.float32), x.tolist()), expected, rtol=1e-13)


@both
def test_untidy_and_very_wide_sparse_input(function):
    values, bins = np.array([1.0, 2, 0, 3, 4]), np.array([2**40, 5, 7, 2**40, 5])
    x = sparse.csr_array((values.copy(), bins.copy(), [0, 4, 4, 5]), (3, 2**41))
    dense = np.array([[2, 4], [0, 0], [4, 0]])
    np.testing.assert_allclose(function(x), FORMULAS[function](dense, dense))
    np.testing.assert_array_equal(x.data, values)
    np.testing.assert_array_equal(x.indices, bins)


@both
def test_empty_input(function):
    assert function(np.ones((0, 3)), np.ones((2, 3))).shape == (0, 2)
    assert function(np.zeros((2, 3))).tolist() == [[0, 0], [0, 0]]


@both
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[1, -1]], "Y contains negative"),
        (sparse.csr_array([[0, -1]]), "Y contains negative"),
        ([[1, np.nan]], "Y contains NaN"),
        ([[1, np.inf]], "Y contains infinity"),
        ([[1, 2, 3]], "X has 2 columns but Y has 3"),
        ([1, 2], "2-D"),
        ([[1, 2], [3]], "not a table"),
        ([["a", "b"]], "real numbers"),
        ([[1j, 2]], "real numbers"),
    ],
)
def test_bad_input_is_named(function, y, message):
    with pytest.raises(InputError, match=message):
        function([[1, 2]], y)


def test_importing_the_package_loads_no_compiler():
    code = "import sys, kernelweave.kernels; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
