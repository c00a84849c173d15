import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification


@pytest.fixture(scope="session")
def table():
    """Synthetic, read-only: 90 rows of three classes, with the signal in columns 0 to 2 of 6."""
    X, y = make_classification(
        90, 6, n_informative=3, n_redundant=0, n_classes=3, n_clusters_per_class=1,
        class_sep=1.5, shuffle=False, random_state=0,
    )  # fmt: skip
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order], y[order]
    X.flags.writeable = y.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def kernels(table):
    """(90, 90, 3), read-only: RBF and linear kernels on the signal, and an RBF kernel on noise."""
    X, y = table
    signal, noise = X[:, :3], X[:, 3:]
    K = np.dstack(
        [
            np.exp(-cdist(signal, signal, "sqeuclidean") / 10),
            signal @ signal.T / 10,
            np.exp(-cdist(noise, noise, "sqeuclidean") / 10),
        ]
    )
    K.flags.writeable = False
    return K, y
