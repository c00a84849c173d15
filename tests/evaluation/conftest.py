from pathlib import Path

import numpy as np
import pytest

from kernelweave.datasets.dataset import Dataset


@pytest.fixture
def dataset_of():
    def make(labels, exclusive=False):
        ids = tuple(f"image{i}" for i in range(len(labels)))
        concepts = tuple(f"c{j}" for j in range(labels.shape[1]))
        return Dataset(ids, tuple(map(Path, ids)), concepts, labels.astype(np.int8), exclusive)

    return make
