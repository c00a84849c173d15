"""Runs many dual ascents side by side, so that one read of the stack serves them all."""

from collections.abc import Callable, Sequence

import numpy as np
from tqdm import tqdm

from kernelweave.errors import require
from kernelweave.solvers.ascent import Ascent
from kernelweave.solvers.dual import Dual
from kernelweave.solvers.kernel_rows import Kernels, RowCache, prefetch
from kernelweave.solvers.norm import Norm
from kernelweave.solvers.problem import Solution
from kernelweave.threads import blocks, thread_map

MAX_ITER = 500
_BATCH = 64  # problems that a thread takes at a time
_BATCH_BYTES = 2**29  # for the working sets of those that it has under way


def check_settings(C: float, tol: float, max_iter: int = MAX_ITER, p: float = 1.0) -> None:
    require(p >= 1, f"p must be at least 1, not {p}")
    require(0 < C < np.inf, f"C must be positive and finite, not {C}")
    require(0 < tol < 1, f"tol must be between 0 and 1, not {tol}")
    require(max_iter >= 1, f"max_iter must be at least 1, not {max_iter}")


def solve_direct(
    stack: np.ndarray,
    duals: Sequence[Dual],
    p: float,
    tol: float,
    max_iter: int = MAX_ITER,
    *,
    shared: bool = False,
    n_jobs: int = 1,
    progress: bool = False,
) -> Solution:
    """lp-MKL for each dual, or with `shared` for their sum."""
    kernels = Kernels(stack)
    groups = [duals] if shared else [[dual] for dual in duals]
    n_batches = n_jobs * -(-len(groups) // (n_jobs * _BATCH))
    batches = blocks(len(groups), -(-len(groups) // n_batches))

    def solve_batch(batch: slice) -> Solution:
        ascents = [
            Ascent(kernels, group, Norm(kernels.count, p), tol, max_iter) for group in groups[batch]
        ]
        start(kernels, ascents)
        finish(kernels, ascents, max(n_jobs // len(batches), 1), bar.update)
        return concatenate([ascent.best for ascent in ascents])

    with tqdm(None, "Fitting", len(groups), leave=False, disable=not progress) as bar:
        return concatenate(thread_map(solve_batch, batches, n_jobs))


def start(kernels: Kernels, ascents: Sequence[Ascent]) -> None:
    """All begin from the same weights, so they share the rows of one combined kernel."""
    combined = RowCache(kernels, ascents[0].weights, np.arange(kernels.n))
    for ascent in ascents:
        for iterate in ascent.iterates:
            iterate.start(combined)


def finish(
    kernels: Kernels,
    ascents: Sequence[Ascent],
    n_jobs: int = 1,
    on_done: Callable[[], object] = lambda: None,
) -> None:
    """Iterate until all are done. Those that do not fit in memory wait for their turn."""
    waiting = list(ascents)
    while waiting:
        needed = np.cumsum([ascent.bytes_needed() for ascent in waiting])
        active = waiting[: max(int((needed <= _BATCH_BYTES).sum()), 1)]
        planning = [ascent for ascent in active if ascent.has_products]
        prefetch([request for ascent in planning for request in ascent.plan()])
        for ascent in planning:
            ascent.propose()
        steps = np.array([iterate.step for ascent in active for iterate in ascent.iterates])
        changes = np.split(kernels.products(steps, n_jobs), len(active), axis=1)
        for ascent, change in zip(active, changes, strict=True):
            ascent.accept(change)
            if ascent.done:
                waiting.remove(ascent)
                on_done()


def concatenate(parts: Sequence[Solution]) -> Solution:
    names = "dual_coef", "weights", "intercept", "gap", "converged", "n_iter"
    joined: dict = {name: np.concatenate([getattr(p, name) for p in parts]) for name in names}
    return Solution(**joined)
