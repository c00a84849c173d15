"""A stage on two threads, beside itself on one."""

import time

import numpy as np

from benchmarks.speed.measure import Comparison, agree, timed

REPEATS = 7  # short runs on two threads vary widely
ENOUGH = 10  # seconds


def on_two_threads(work, case, compute, alone=None):
    """`compute(n_jobs)` returns an array. `alone` is its `timed` result on one thread, if known.

    The profile tells the two ways of falling short of 2. Serial parts leave a core idle. Where
    threads compete for memory or its cache, both stay busy and the CPU time grows.
    """
    one, expected = alone or timed(lambda: compute(1), 1)
    runs, start = [], time.perf_counter()
    # In turn, so that both meet the same load from the machine's neighbours.
    while True:
        cpu = time.process_time()
        wall, result = timed(lambda: compute(2), 1)
        runs.append((wall, time.process_time() - cpu))
        if len(runs) == REPEATS or time.perf_counter() - start > ENOUGH:
            break
        one = min(one, timed(lambda: compute(1), 1)[0])
    two, cpu = min(runs)
    checked = agree(np.count_nonzero(result != expected), 0, "values that differ")
    profile = f"{cpu / two:.2f} cores busy; {cpu / one:.2f} times the CPU time"
    return Comparison(
        work, f"{case}; 2 threads", two, "itself on 1 thread", one, checked, profile=profile
    )
