"""Kernel blocks as the families gave them, read by image."""

import mmap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelweave.evaluation.protocol import Layout
from kernelweave.kernels.normalise import Normaliser, Normalization
from kernelweave.threads import blocks, thread_map


@dataclass(frozen=True)
class RawKernel:
    parts: Sequence[np.ndarray]  # runs of the layout's rows, often memory-mapped
    is_distance: bool
    layout: Layout

    def read(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Copy the block of these images, given as sorted dataset indices, into `out`."""
        rows = np.searchsorted(self.layout.rows, rows)
        columns = np.searchsorted(self.layout.columns, columns)
        all_columns = len(columns) == len(self.layout.columns)
        first = 0
        for part in self.parts:
            start, stop = np.searchsorted(rows, [first, first + len(part)])
            for run in blocks(stop - start, 64):  # small enough to stay in cache
                wanted = rows[start:stop][run] - first
                adjacent = wanted[-1] - wanted[0] == len(wanted) - 1
                taken = part[wanted[0] : wanted[-1] + 1] if adjacent else part[wanted]
                out[start:stop][run] = taken if all_columns else taken.take(columns, axis=1)
            first += len(part)
        return out

    def release(self) -> None:
        """Stop the pages read so far from counting as this process's memory."""
        for part in self.parts:
            if isinstance(part, np.memmap) and part.mode == "r":
                mapping: Any = part
                while isinstance(mapping, np.ndarray):
                    mapping = mapping.base
                mapping.madvise(mmap.MADV_DONTNEED)


class NormalisedKernels:
    """The training stack of some images, and matching blocks of other images against them."""

    def __init__(
        self,
        kernels: Mapping[str, RawKernel],
        basis: np.ndarray,
        normalize: Normalization,
        n_jobs: int = 1,
    ) -> None:
        self.basis = basis
        self.stack = np.empty((len(kernels), len(basis), len(basis)), np.float32)
        self._kernels = list(kernels.values())

        def fill(m: int) -> Normaliser:
            block = self._kernels[m].read(basis, basis, self.stack[m])
            self._kernels[m].release()
            return Normaliser.fit_transform(block, normalize, self._kernels[m].is_distance)

        self.normalisers = thread_map(fill, range(len(kernels)), n_jobs)

    def against_basis(self, images: np.ndarray) -> Iterator[np.ndarray]:
        """Yield one block a kernel. Each overwrites the one before."""
        block = np.empty((len(images), len(self.basis)), np.float32)
        if np.isin(images, self.basis).all():
            rows = np.searchsorted(self.basis, images)
            # With a mode that cannot raise, `take` needs no buffer of its own.
            yield from (kernel.take(rows, 0, block, "clip") for kernel in self.stack)
            return
        for kernel, normaliser in zip(self._kernels, self.normalisers, strict=True):
            yield normaliser.transform(kernel.read(images, self.basis, block))
