"""What a second thread can give on this machine, to work that only reads or only computes."""

import numpy as np

from benchmarks.speed.two_threads import on_two_threads
from kernelweave.threads import thread_map


def compare(inputs):
    halves, ones = np.ones((2, 2**15, 2**12), np.float32), np.ones(2**12, np.float32)
    square = np.ones((1000, 1000), np.float32)

    def read(n_jobs):
        return np.array(thread_map(lambda half: half @ ones, halves, n_jobs))

    def multiply(n_jobs):
        return np.array(thread_map(lambda _: (square @ square)[0], range(20), n_jobs))

    yield on_two_threads("Reading memory", f"{halves.nbytes / 1e9:.2f} GB", read)
    yield on_two_threads("Matrix products", "20 of 1,000 x 1,000", multiply)
