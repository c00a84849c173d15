"""What every reader returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

UNJUDGED = -1


@dataclass(frozen=True)
class Dataset:
    """Labelled images, in an order that does not depend on the file system."""

    ids: tuple[str, ...]
    paths: tuple[Path, ...]
    concepts: tuple[str, ...]
    labels: np.ndarray  # (n_images, n_concepts) int8: 1, 0 or UNJUDGED
    exclusive: bool  # multi-class: every image has exactly one concept
    notes: tuple[str, ...] = ()  # what was passed over, for the user to see


class Reader(Protocol):
    def read(self, folder: Path) -> Dataset: ...


class Generator(Protocol):
    def write(self, folder: Path) -> None: ...
