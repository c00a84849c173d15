"""Files that pass between the jobs of one work folder. They are remade when the code changes."""

import pickle
from pathlib import Path
from typing import Any


def save(path: Path, value: object) -> None:
    with path.open("wb") as file:
        pickle.dump(value, file, protocol=5)


def load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def share(length: int, part: int, parts: int) -> slice:
    """The run of `range(length)` that falls to one of several jobs."""
    return slice(length * part // parts, length * (part + 1) // parts)
