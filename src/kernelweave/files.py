"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds.

    A folder that exists keeps its other entries.
    """
    scratch = path.with_name(f".partial-{path.name}")
    draft = scratch / str(os.getpid()) / path.name
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
    draft.parent.mkdir(parents=True)
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            for entry in draft.iterdir():
                if (path / entry.name).is_dir():
                    (path / entry.name).replace(draft.parent / f"old-{entry.name}")
                entry.replace(path / entry.name)
        else:
            draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
