"""Whether a training block is a kernel, at a cost far below that of reading a large one."""

import warnings

import numpy as np
from scipy.linalg.lapack import dpotrf

from kernelweave.errors import InputError, require
from kernelweave.threads import blocks

# Definiteness costs n^3, so past this many samples it is tested on a subset.
WHOLE_SAMPLES = 384
SUBSET_SAMPLES = 64
_RUN_ENTRIES = 2**17  # stay in cache from one product to the next
_STRIPE = 8  # adjacent columns share a cache line
_ASYMMETRY = 1e-4  # of the largest entry in the rows compared
_NEGATIVE_EIGENVALUE = 1e-2  # of the kernel's variance: allows entries rounded to four digits
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


def check_finite(values: np.ndarray, name: str) -> None:
    for rows in blocks(len(values), 256):
        require(np.isfinite(values[rows]).all(), f"Kernel {name} contains NaN or infinity.")


def check_kernel(block: np.ndarray, name: str, *, whole: bool, integers: bool = False) -> None:
    """Require finite entries, symmetry and no negative eigenvalue.

    Without `whole`, the first two are tested on the diagonal and on a stripe of rows and
    columns, which crosses every sample, and the third on fewer samples.
    """
    n = len(block)
    start = _least_symmetric_row(block) if whole else n // 2
    stripe = slice(start, start + _STRIPE)
    rows, columns = block[stripe], np.ascontiguousarray(block[:, stripe]).T
    for values in (rows, columns, block.diagonal()[None]):
        check_finite(values, name)
    _check_symmetric(rows, columns, name)
    samples = np.linspace(0, n - 1, min(n, WHOLE_SAMPLES if whole else SUBSET_SAMPLES)).round()
    check_samples(block, samples.astype(np.intp), name, integers)


def check_samples(block: np.ndarray, samples: np.ndarray, name: str, integers: bool) -> None:
    """Test the kernel among some samples. `integers` says that its entries were rounded."""
    part = _among(block, samples).astype(float)
    check_finite(part, name)
    _check_symmetric(part, part.T, name)
    rounding = _ROUNDING * len(part) * _largest(part) + np.finfo(float).tiny
    # An SVM's coefficients sum to zero, so only the centred kernel need be definite.
    part -= part.mean(axis=0)
    part -= part.mean(axis=1, keepdims=True)
    shifted = part.copy()
    shifted.flat[:: len(part) + 1] += _NEGATIVE_EIGENVALUE * abs(part.diagonal().mean()) + rounding
    if dpotrf(shifted.T, lower=True, overwrite_a=True, clean=False)[1] == 0:
        return
    lowest, highest = np.linalg.eigvalsh(part)[[0, -1]]
    message = (
        f"Kernel {name} is indefinite (not positive semidefinite): on {len(part)} samples its "
        f"centred eigenvalues run from {lowest:.3g} to {highest:.3g}."
    )
    if integers and -lowest < min(np.sqrt(len(part)), highest / 4):
        warnings.warn(f"{message} Rounding to integers can explain that.", stacklevel=2)
        return
    raise InputError(
        f"{message} Turn a distance d into exp(-d / mean d). For another similarity, clip its "
        "negative eigenvalues, or pass its rows as features."
    )


def _among(block: np.ndarray, samples: np.ndarray) -> np.ndarray:
    if 4 * len(samples) < len(block):
        return block[samples[:, None], samples]
    return block[samples].take(samples, axis=1)  # whole rows are quicker to copy


def _largest(values: np.ndarray) -> float:
    return max(values.max(), -values.min())


def _least_symmetric_row(block: np.ndarray) -> int:
    """A row where K v and K'v differ most, or are not finite, for a random v."""
    probe = np.random.default_rng(0).uniform(1, 2, len(block)).astype(block.dtype)
    probe[::2] *= -1
    difference = np.zeros_like(probe)
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in blocks(len(block), _RUN_ENTRIES // len(block) + 1):
            difference[rows] += block[rows] @ probe
            difference -= probe[rows] @ block[rows]
    return int(np.abs(difference).argmax())


def _check_symmetric(rows: np.ndarray, columns: np.ndarray, name: str) -> None:
    difference = _largest(rows - columns)
    require(
        difference <= _ASYMMETRY * _largest(rows),
        f"Kernel {name} is not symmetric: K[i, j] and K[j, i] differ by {difference:.3g}. Rows "
        "and columns must be the same samples in the same order, and the axes of a stack must be "
        "(n_samples, n_train, n_kernels).",
    )
