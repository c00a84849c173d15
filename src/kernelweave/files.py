"""Outputs that appear whole or not at all, and destroy nothing of the user's."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelweave.errors import require


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds.

    A folder that exists keeps its other entries.
    """
    path = path.resolve()
    above = next(parent for parent in path.parents if parent.exists())
    require(above.is_dir(), f"Cannot write {path}, because {above} is a file.")
    scratch = (path if path.is_dir() else path.parent) / f".partial-{path.name}"
    draft = scratch / str(os.getpid()) / path.name
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
    draft.parent.mkdir(parents=True)
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            for entry in sorted(draft.rglob("*")):
                target = path / entry.relative_to(draft)
                if entry.is_dir():
                    target.mkdir(exist_ok=True)
                else:
                    entry.replace(target)
        else:
            draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def require_replaceable(path: Path, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """A slip after -o must not cost a label table or a photo."""
    require(
        not path.exists() or (path.is_file() and (not path.stat().st_size or is_of_kind(path))),
        f"{path} exists and is not {kind}, so it is left alone. Name another file.",
    )
