"""A stage on two threads, beside itself on one."""

import numpy as np

from benchmarks.speed.measure import Comparison, agree, timed


def on_two_threads(work, case, compute, alone=None):
    """`compute(n_jobs)` returns an array. `alone` is its `timed` result on one thread, if known."""
    one, expected = alone or timed(lambda: compute(1))
    two, result = timed(lambda: compute(2))
    checked = agree(np.count_nonzero(result != expected), 0, "values that differ")
    return Comparison(work, f"{case}; 2 threads", two, "itself on 1 thread", one, checked)
