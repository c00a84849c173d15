"""Fill a matrix of pairwise values one cache-sized block at a time."""

from collections.abc import Callable

import numpy as np

from kernelweave.features.points import Points
from kernelweave.threads import blocks, thread_map

# A float32 block fills half of a 512 KB cache. COLUMNS is a multiple of ROWS.
ROWS, COLUMNS = 128, 512

Block = Callable[[slice, slice], np.ndarray]


def fill(
    out: np.ndarray,
    block: Block,
    symmetric: bool,
    n_jobs: int,
    shape: tuple[int, int] = (ROWS, COLUMNS),
) -> np.ndarray:
    """Set `out[..., rows, columns] = block(rows, columns)`, mirroring where it is symmetric."""

    def fill_strip(rows: slice) -> None:
        for columns in blocks(out.shape[-1], shape[1]):
            if symmetric and columns.stop <= rows.start:
                continue
            out[..., rows, columns] = values = block(rows, columns)
            if symmetric and columns.start >= rows.stop:
                out[..., columns, rows] = values.swapaxes(-1, -2)

    thread_map(fill_strip, blocks(out.shape[-2], shape[0]), n_jobs)
    return out


def output_stack(n_kernels: int, rows: Points, columns: Points | None) -> np.ndarray:
    return np.empty((n_kernels, len(rows), len(rows if columns is None else columns)), np.float32)
