"""Assigning words, beside the bare matrix product that it cannot do without."""

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.speed.measure import Comparison, agree, timed
from benchmarks.speed.two_threads import on_two_threads
from kernelweave.features.codebook import Codebook, assign_words
from kernelweave.features.dense_sift import DenseSift
from kernelweave.features.dog_sift import DogSift
from kernelweave.features.extract import extract
from kernelweave.threads import blocks

WORK = "Assigning words"
BLOCKS = (512, 4096)  # rows a product: the peer's time is that of the faster


def compare(inputs):
    photos = sorted((inputs.data_dir / "mirflickr").rglob("*.jpg"))
    for feature, n_photos, n_words in [
        (DogSift(), 100, 400),
        (DenseSift(), 150, 400),
        (DenseSift(500, "grey", cells=4, step=6, root=False), 8, 4000),
        (DenseSift(500, "rgb", cells=4, step=6, root=False), 5, 4000),
    ]:
        yield from cases(extract(feature, photos[:n_photos]), n_words)


def cases(points, n_words):
    centres = Codebook(n_words, samples=20_000, iterations=1).learn([points], len(points), seed=0)
    case = "{:,} descriptors of {} values, {:,} words".format(*points.values.shape, n_words)

    def assign(n_jobs):
        return assign_words(points, centres, n_jobs).values[:, 0]

    ours, words = timed(lambda: assign(1))
    rows = points.values.astype(np.float32)
    theirs = min(time_product(rows, centres.T.copy(), size) for size in BLOCKS)
    some = slice(0, None, len(rows) // 200)
    nearest = cdist(rows[some], centres, "sqeuclidean").argmin(axis=1)
    checked = agree((words[some] != nearest).sum(), 0, "sampled words that differ from SciPy's")
    yield Comparison(WORK, case, ours, "NumPy's float32 matrix product alone", theirs, checked)
    yield on_two_threads(WORK, case, assign, (ours, words))


def time_product(rows, columns, size):
    out = np.empty((size, columns.shape[1]), np.float32)

    def multiply():
        for block in blocks(len(rows), size):
            np.matmul(rows[block], columns, out=out[: block.stop - block.start])

    return timed(multiply)[0]
