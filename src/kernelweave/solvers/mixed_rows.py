"""Rows of the kernel Q in which every sample has its own weights."""

import threading

import numpy as np
from numba import njit

from kernelweave.solvers.problem import read_only


class RowMemory(threading.local):
    """Room for each thread's rows of Q. Only the rows that are written take up memory.

    Solvers share one, because fresh pages cost more than the rows that go in them.
    """

    def __init__(self, stack: np.ndarray) -> None:
        self.values = np.empty(stack.shape[1:], stack.dtype)


class MixedRows:
    """Rows of Q, mixed into `values` when first needed."""

    def __init__(
        self, stack: np.ndarray, gamma: np.ndarray, symmetric: bool, values: np.ndarray
    ) -> None:
        self.stack = stack
        self.kernels = np.flatnonzero(gamma.any(axis=0))
        self.by_kernel = np.array(gamma.T[self.kernels], stack.dtype, order="C")
        self.symmetric = symmetric
        self.values = values
        self.slots = np.full(len(gamma), -1)

    def add(self, samples: np.ndarray) -> None:
        new, first = samples[self.slots[samples] < 0], self.slots.max() + 1
        self.slots[new] = first + np.arange(len(new))
        mix = _mix_symmetric_rows if self.symmetric else _mix_rows
        mix(self.stack, self.kernels, self.by_kernel, new, self.values[first:])

    def times(self, coef: np.ndarray) -> np.ndarray:
        """coef @ Q, for coefficients that are 0 outside the rows added."""
        support = np.flatnonzero(coef)
        return _combine_rows(self.values, self.slots[support], coef[support])

    def block(self, samples: np.ndarray) -> np.ndarray:
        self.add(samples)
        out = np.empty((len(samples), len(samples)), np.float32)
        _gather(self.values, self.slots, samples, out)
        return out


def shared_kernel(stack: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(1, n, n): Q when every sample has these (n_kernels,) weights."""
    n = stack.shape[1]
    kernel = np.empty((1, n, n), stack.dtype)
    gamma = np.broadcast_to(weights, (n, len(weights)))
    MixedRows(read_only(stack), gamma, False, kernel[0]).add(np.arange(n))
    return kernel


# The next loops wait on memory, which delivers four rows side by side faster than one by one.
# Past the last kernel or row they take it again, with a factor of 0 or for the same result.
@njit(cache=True, nogil=True, fastmath=True)
def _mix_rows(
    stack: np.ndarray, kernels: np.ndarray, gamma: np.ndarray, samples: np.ndarray, rows: np.ndarray
) -> None:
    last, own = len(kernels) - 1, np.zeros(len(kernels) + 3, gamma.dtype)
    for slot in range(len(samples)):
        i, out = samples[slot], rows[slot]
        for k in range(len(kernels)):
            own[k] = gamma[k, i]
        for j in range(len(out)):
            out[j] = 0
        for k in range(0, len(kernels), 4):
            a, b = stack[kernels[k], i], stack[kernels[min(k + 1, last)], i]
            c, d = stack[kernels[min(k + 2, last)], i], stack[kernels[min(k + 3, last)], i]
            fa, fb, fc, fd = own[k], own[k + 1], own[k + 2], own[k + 3]
            for j in range(len(out)):
                out[j] += fa * a[j] + fb * b[j] + fc * c[j] + fd * d[j]


@njit(cache=True, nogil=True, fastmath=True)
def _combine_rows(rows: np.ndarray, slots: np.ndarray, coef: np.ndarray) -> np.ndarray:
    sums, last = np.zeros(rows.shape[1]), len(slots) - 1
    for s in range(0, len(slots), 4):
        a, b = rows[slots[s]], rows[slots[min(s + 1, last)]]
        c, d = rows[slots[min(s + 2, last)]], rows[slots[min(s + 3, last)]]
        fa, fb = coef[s], coef[s + 1] if s + 1 <= last else 0.0
        fc, fd = coef[s + 2] if s + 2 <= last else 0.0, coef[s + 3] if s + 3 <= last else 0.0
        for j in range(len(sums)):
            sums[j] += fa * a[j] + fb * b[j] + fc * c[j] + fd * d[j]
    return sums


@njit(cache=True, nogil=True, fastmath=True)
def kernel_scores(
    stack: np.ndarray, kernels: np.ndarray, samples: np.ndarray, coef: np.ndarray
) -> np.ndarray:
    scores, last = np.zeros((len(samples), len(kernels))), len(samples) - 1
    zero = coef.dtype.type(0)
    for k in range(len(kernels)):
        kernel = stack[kernels[k]]
        for s in range(0, len(samples), 4):
            t, u, v = min(s + 1, last), min(s + 2, last), min(s + 3, last)
            a, b = kernel[samples[s]], kernel[samples[t]]
            c, d = kernel[samples[u]], kernel[samples[v]]
            sa = sb = sc = sd = zero
            for j in range(len(coef)):
                sa += coef[j] * a[j]
                sb += coef[j] * b[j]
                sc += coef[j] * c[j]
                sd += coef[j] * d[j]
            scores[s, k], scores[t, k], scores[u, k], scores[v, k] = sa, sb, sc, sd
    return scores


@njit(cache=True, nogil=True, fastmath=True)
def _mix_symmetric_rows(
    stack: np.ndarray, kernels: np.ndarray, gamma: np.ndarray, samples: np.ndarray, rows: np.ndarray
) -> None:
    for slot in range(len(samples)):
        i, out = samples[slot], rows[slot]
        for j in range(len(out)):
            out[j] = 0
        for k in range(len(kernels)):
            row, own, others = stack[kernels[k], i], gamma[k, i], gamma[k]
            for j in range(len(out)):
                out[j] += (own + others[j]) * np.float32(0.5) * row[j]


@njit(cache=True, nogil=True)
def _gather(rows: np.ndarray, slots: np.ndarray, samples: np.ndarray, out: np.ndarray) -> None:
    for a in range(len(samples)):
        row = rows[slots[samples[a]]]
        for b in range(len(samples)):
            out[a, b] = row[np.uint64(samples[b])]
