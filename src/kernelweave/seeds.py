"""Random streams named by their purpose, so that adding one never shifts another."""

import hashlib

import numpy as np


def named_rng(seed: int, *names: str | int) -> np.random.Generator:
    digest = hashlib.sha256(ascii((int(seed), *map(str, names))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest))
