"""A stage on two threads, beside itself on one."""

import time

import numpy as np

from benchmarks.speed.measure import Comparison, agree, timed

REPEATS = 7  # short runs on two threads vary widely


def on_two_threads(work, case, compute, alone=None):
    """`compute(n_jobs)` returns an array. `alone` is its `timed` result on one thread, if known.

    The profile tells the two ways of falling short of 2. Serial parts leave a core idle. Where
    threads compete for memory or its cache, both stay busy and the CPU time grows.
    """
    one, expected = alone or timed(lambda: compute(1), REPEATS)
    runs = []

    def counted():
        start, cpu = time.perf_counter(), time.process_time()
        result = compute(2)
        runs.append((time.perf_counter() - start, time.process_time() - cpu))
        return result

    two, result = timed(counted, 3 if alone else REPEATS)
    wall, cpu = min(runs)
    checked = agree(np.count_nonzero(result != expected), 0, "values that differ")
    profile = f"{cpu / wall:.2f} cores busy; {cpu / one:.2f} times the CPU time"
    return Comparison(
        work, f"{case}; 2 threads", two, "itself on 1 thread", one, checked, profile=profile
    )
